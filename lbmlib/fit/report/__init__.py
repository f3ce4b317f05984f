"""The report of one fitted table."""
