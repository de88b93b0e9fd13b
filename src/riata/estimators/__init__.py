"""The public functions and scikit-learn classes: validation and naming, no numerics."""
