"""One pass over X that measures every column's HSIC with a target."""
