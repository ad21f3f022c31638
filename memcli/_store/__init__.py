"""The one read path and the one commit path. Nothing else writes a memory file."""
