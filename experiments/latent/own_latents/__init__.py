"""Predicting one's own latents recovers a grammar's hidden tree from about vm³ samples.

That hardly depends on the tree's depth. Predicting tokens needs exponentially more with each level.
"""
