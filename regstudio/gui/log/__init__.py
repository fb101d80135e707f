"""The table view of the log pane."""
