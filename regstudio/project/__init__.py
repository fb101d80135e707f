"""The immutable `Project` value, its undo history and its file format."""
