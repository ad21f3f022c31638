"""The rules of a memory: its values, history, changes and merges. No files, clock or randomness."""
