"""What callers pass in, checked and turned into arrays: options, X, y and other columns."""
