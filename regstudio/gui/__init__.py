"""The graphical interface. Only this package imports Qt."""
