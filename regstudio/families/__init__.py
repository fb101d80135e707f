"""Distributions of the target: their links, losses, residuals and scores."""
