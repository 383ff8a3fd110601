"""`ozgym fit`: from a table to numbers, to a fitted `core_ml` estimator, to a report and a plot."""
