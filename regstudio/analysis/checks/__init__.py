"""The tests of a fit's assumptions, each of which gives `Diagnostic`s."""
