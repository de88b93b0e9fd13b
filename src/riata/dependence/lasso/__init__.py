"""The HSIC Lasso path, from as few redundancies as possible, and a column's neighbours."""
