"""Whole jobs that join the builder, the systems and the scorer. The command line and the API both call these."""
