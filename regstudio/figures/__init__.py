"""Renderer-independent figure specifications, one builder per pane."""
