"""Linear models with a penalty on the size of their coefficients, from scikit-learn."""
