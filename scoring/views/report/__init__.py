"""The report on every scored system, as text, tables and a page."""
