"""A two-layer linear predictor of a linear system holds the Kalman estimate in its hidden layer.

One job trains several predictors side by side, each masked down to its own window and width.
"""
