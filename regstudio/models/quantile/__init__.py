"""Linear quantile regression: the estimator, and the solvers of its linear program."""
