"""Guided lessons in a side panel."""
