"""Controls for networks, and for any run with a validation curve."""
