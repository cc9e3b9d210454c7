"""What a system did to the voice it kept."""
