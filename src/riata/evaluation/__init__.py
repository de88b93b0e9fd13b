"""Example data, synthetic problems, and the comparison of selectors."""
