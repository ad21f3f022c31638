"""Files: where they are, how they are locked, and how bytes reach the disk."""
