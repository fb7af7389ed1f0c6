"""A transformer that predicts Othello moves holds the board linearly, as "mine" and "yours".

Probes read the board from each layer. Adding a probe's direction then changes the moves to those
of a board that was never played.
"""
