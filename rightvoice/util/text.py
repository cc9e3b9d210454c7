from rightvoice.formats.text import read_lines, read_text

__all__ = ["read_lines", "read_text"]
