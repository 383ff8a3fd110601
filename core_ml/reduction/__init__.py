"""Fewer dimensions: PCA, Isomap, and low-rank imputation."""
