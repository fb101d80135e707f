"""Quantities derived from a run: scores, inference, diagnostics and advice."""
