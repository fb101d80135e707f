"""The Data view: the full-width table, and a plot of the target against each feature."""
