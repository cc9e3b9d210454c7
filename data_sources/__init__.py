"""One module per corpus: download, verify and index it, and hand out plain records."""
