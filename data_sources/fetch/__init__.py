"""Downloading, verifying and unpacking official corpora into the cache."""
