"""`preview`: what deer-flow puts in the prompt, and which facts it evicts."""
