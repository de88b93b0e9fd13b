"""Nonlinear designs (splines and Gaussian kernels), and ridge fits on a kernel's factor."""
