"""Training examples: short segments of the builder's clips, planned and rendered in memory."""
