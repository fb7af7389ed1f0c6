"""What a writeup needs from finished runs: figures, a report, and LaTeX."""
