"""Reading users' files within size limits, and writing ours so that a crash loses nothing."""
