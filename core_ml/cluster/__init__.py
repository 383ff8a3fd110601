"""Clustering: k-means, and Gaussian mixtures by EM."""
