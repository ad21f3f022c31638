"""What deer-flow makes of a memory: the text of its prompt, and the facts that it evicts."""
