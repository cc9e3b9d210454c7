"""Which system to pick, in a sentence or two and on one page."""
