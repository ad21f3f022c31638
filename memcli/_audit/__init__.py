"""`audit`: finding bad content, such as secrets and contradictions."""
