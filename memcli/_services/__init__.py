"""What the commands and adapters call: the `Memory` class, and the jobs behind it."""
