"""Choosing a model on the path: folds, scores, criteria, and Adaptive Lasso's pilot."""
