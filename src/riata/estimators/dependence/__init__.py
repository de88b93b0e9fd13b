"""The selectors that measure each feature's dependence on the target, and `hsic`."""
