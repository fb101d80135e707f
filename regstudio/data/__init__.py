"""Reading tables, and encoding their columns as a design matrix."""
