"""Run folders, and the caches that runs share."""
