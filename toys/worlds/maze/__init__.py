"""Mazes: generating and solving them, their tokens, edited mazes, and maze-dataset's files."""
