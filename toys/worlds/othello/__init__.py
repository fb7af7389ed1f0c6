"""Othello: its rules, the true board after each move, edited boards, and files of real games."""
