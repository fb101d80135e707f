"""The data table: its grid, edit commands, column roles and point drawing."""
