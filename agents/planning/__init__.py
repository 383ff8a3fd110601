"""Planning: the optimal values and policy of a known model, with a bound on their error."""
