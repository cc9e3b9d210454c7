"""`separate-select`: a blind separator and a speaker encoder, which together make an extractor."""
