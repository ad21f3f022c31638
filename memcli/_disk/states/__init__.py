"""A memory and its history as they stood together. Each layout has its own way to compare them."""
