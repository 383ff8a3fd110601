"""Linear models: a prediction is a weighted sum of the features, plus an intercept."""
