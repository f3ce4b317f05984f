"""Users' tables, from memory or from files, as one checked matrix with names."""

from .arrays import as_table
from .files import read_table
from .table import Table, TableError

__all__ = ["Table", "TableError", "as_table", "read_table"]
