"""Metrics that `--with` adds. Those measured here are slow or need an extra, and never decide a verdict."""
