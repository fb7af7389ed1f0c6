"""Removing one well-chosen direction hides a yes/no concept from every linear probe.

R-LACE finds it by a game, and LEACE in closed form. INLP needs more directions.
"""
