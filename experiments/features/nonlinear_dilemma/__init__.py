"""A flexible enough alignment map finds an algorithm's variables where a linear one finds none.

A map is fitted to one layer of a frozen network, so that swapping some of its coordinates between
inputs acts as swapping the algorithm's variables does.
"""
