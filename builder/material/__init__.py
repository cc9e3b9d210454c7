"""Surveys of the speech, noise, rooms and meetings that a build can draw from."""
