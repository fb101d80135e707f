"""Decision tree ensembles: the random forest and gradient boosting."""
