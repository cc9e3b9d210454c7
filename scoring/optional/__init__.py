"""Metrics that `--with` adds. They are slow or need an extra, and never decide a verdict."""
