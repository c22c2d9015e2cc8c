"""The report: tables from a sweep's outcome, and a page and a summary from the tables."""
