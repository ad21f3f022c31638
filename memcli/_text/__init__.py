"""Plain text: when two texts are the same, alike or garbled, and which hold secrets."""
