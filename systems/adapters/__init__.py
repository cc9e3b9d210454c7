"""One module for each built-in system."""
