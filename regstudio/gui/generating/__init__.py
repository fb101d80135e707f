"""Generated data, and the refits of the bias-variance pane."""
