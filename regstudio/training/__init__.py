"""Optimizers, stopping rules, the step loop and the recorded run."""
