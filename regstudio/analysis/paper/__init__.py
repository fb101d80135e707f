"""The paper table: the coefficients and fit statistics of several runs, side by side."""
