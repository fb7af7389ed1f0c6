"""An RNN whose input multiplies its state can track a finite automaton for any length.

Which automata depends on the size of its matrices' blocks: parity, modular addition, or all.
"""
