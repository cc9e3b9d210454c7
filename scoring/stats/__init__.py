"""Pooled values, their intervals and paired tests."""
