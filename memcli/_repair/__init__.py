"""`doctor`, `repair` and `git-merge`: finding damage, and mending it."""
