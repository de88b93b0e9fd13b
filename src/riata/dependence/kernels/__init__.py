"""A kernel on each column and on the target, held as a low-rank factor."""
