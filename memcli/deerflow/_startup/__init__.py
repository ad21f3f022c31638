"""The two files that are installed outside the package. pyproject.toml says where."""
