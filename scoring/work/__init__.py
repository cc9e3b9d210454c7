"""Scoring as work for the workers: what one does with an item, and in what order they are asked."""
