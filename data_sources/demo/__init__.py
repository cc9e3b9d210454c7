"""Sources that need no download."""
