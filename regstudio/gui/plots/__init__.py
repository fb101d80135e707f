"""Pane widgets, which render figures with pyqtgraph."""
