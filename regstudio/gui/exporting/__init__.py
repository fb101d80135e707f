"""Export of figures, animations and documents to files and the clipboard."""
