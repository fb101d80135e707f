"""The Diagnose view: diagnostic messages and plots for a fit."""
