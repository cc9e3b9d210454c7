"""Users' own folders and tables."""
