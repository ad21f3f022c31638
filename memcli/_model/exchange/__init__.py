"""Facts in the formats that go in and out."""
