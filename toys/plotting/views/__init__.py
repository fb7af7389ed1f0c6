"""One call for each picture of a model at work. Each takes arrays as they come, and `ax`."""
