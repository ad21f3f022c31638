"""The one read path and the one commit path. Start at commit.py."""
