"""What a write is, and the writes that a person asks for."""
