"""The formula model: a curve that the user types, fitted by nonlinear least squares."""
