"""The plan: its schema, its file, its grids and its defaults."""
