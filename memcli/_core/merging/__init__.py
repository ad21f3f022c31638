"""Writes that began at an earlier revision."""
