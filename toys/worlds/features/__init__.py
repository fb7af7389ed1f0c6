"""Small tasks whose true features are known."""
