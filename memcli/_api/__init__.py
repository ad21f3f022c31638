"""`Memory` and `Home`, the public classes."""
