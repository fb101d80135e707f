"""Model rankings and parameter sweeps, with all candidates scored on the same held-out rows."""
