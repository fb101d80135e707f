"""One plain sentence per coefficient. They describe predictions, and never claim a cause."""
