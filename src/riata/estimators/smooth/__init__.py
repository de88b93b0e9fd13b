"""The nonlinear models that predict: SpAM, and those on a kernel between rows."""
