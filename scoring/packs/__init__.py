"""Scores that travel: one file for a system, to be added to another copy of the same build."""
