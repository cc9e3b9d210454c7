"""Scoring a real recording from its labels: who spoke when, and what they said."""
