"""Real recordings with their labels: users' own, and published corpora."""
