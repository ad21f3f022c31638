"""`trace`: finding a text wherever it is kept."""
