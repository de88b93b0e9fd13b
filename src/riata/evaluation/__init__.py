"""Example data and synthetic problems."""
