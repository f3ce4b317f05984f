"""One module for each page of the report. Each defines PAGE."""
