"""What text normalisation knows of each language: its numbers and its spellings."""
