"""Adds a talker, a TV or noise to excerpts of real calls: survey each excerpt, plan, render, and write the trials."""
