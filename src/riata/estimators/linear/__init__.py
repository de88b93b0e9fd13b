"""`fit_path`, `Lasso`, `AdaptiveLasso` and their classifiers."""
