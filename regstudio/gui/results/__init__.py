"""The Results view: the fitted equation and the result tables."""
