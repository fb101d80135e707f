"""Advice under the Train button."""
