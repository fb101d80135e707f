"""Editing, listing and comparing runs."""
