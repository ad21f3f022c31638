"""The one read path and the one commit path. Nothing else writes a memory. Start at commit.py."""
