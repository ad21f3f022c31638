"""What is wrong with a memory's content, and the command that mends it."""
