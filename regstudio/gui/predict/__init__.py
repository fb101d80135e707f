"""The Predict view: a run applied to typed values or to a file of new rows."""
