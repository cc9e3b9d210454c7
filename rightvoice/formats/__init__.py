"""Files as users and other tools write them: audio, text, tables and timed text."""
