"""Finding, reading and checking a system's outputs."""
