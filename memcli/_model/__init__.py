"""Pure rules: documents in, documents out. The clock and new ids are handed in."""
