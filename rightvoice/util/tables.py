from rightvoice.formats.tables import TableRow, fold, read_table

__all__ = ["TableRow", "fold", "read_table"]
