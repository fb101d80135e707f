"""Export of figures, animations, tables, reports, scripts and models."""
