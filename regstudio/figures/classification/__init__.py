"""The panes for a binomial target: ROC curve, calibration and confusion matrix."""
