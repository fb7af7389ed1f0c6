"""Small classic models of how features are stored, found, edited and erased."""
