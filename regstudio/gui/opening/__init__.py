"""Opening files, examples and pasted text in the window."""
