"""Tabular learners: one loop, and a few lines for each rule."""
