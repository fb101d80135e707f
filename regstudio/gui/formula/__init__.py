"""The editors of a formula, its initial values and its bounds."""
