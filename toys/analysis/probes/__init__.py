"""Probes: least squares, logistic regression, and those trained on streamed activations."""
