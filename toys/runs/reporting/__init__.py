"""A stored run as figures, tables and CSV."""
