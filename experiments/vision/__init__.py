"""Papers on how image encoders combine concepts."""
