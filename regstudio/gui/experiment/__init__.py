"""Experiments on a recording: branching, races and manual fitting."""
