"""P-values of the HSIC, and where "auto" stops."""
