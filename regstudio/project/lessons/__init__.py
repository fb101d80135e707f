"""Guided lessons, defined by TOML files that name a table and list steps that configure the GUI."""
