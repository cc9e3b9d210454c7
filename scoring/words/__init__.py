"""Reference transcripts, the transcripts of outputs, and their file formats."""
