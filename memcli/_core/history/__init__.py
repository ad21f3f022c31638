"""What is remembered of commits: differences, tombstones, and their erasure."""
