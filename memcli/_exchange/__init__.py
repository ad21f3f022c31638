"""`import` and `export`: other formats, to facts and back."""
