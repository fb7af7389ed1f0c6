"""With sparse features, a ReLU model stores more of them than it has dimensions.

Each job trains a whole stack of small models: some restarts for each density and importance.
"""
