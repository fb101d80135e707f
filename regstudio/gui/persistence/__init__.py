"""Saving, the unsaved-changes prompt, autosave and crash recovery."""
