"""Simulations behind docs/significance.md."""
