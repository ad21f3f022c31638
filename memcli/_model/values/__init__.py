"""The document, its facts, and the values in them."""
