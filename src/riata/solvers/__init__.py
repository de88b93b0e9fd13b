"""Solvers for penalised quadratic problems. They know nothing of rows, folds or kernels."""
