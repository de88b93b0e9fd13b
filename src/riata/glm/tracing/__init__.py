"""One sample's path: the grid, the pool of columns, and the checks against all of X."""
