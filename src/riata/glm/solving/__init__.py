"""Proximal Newton on a pool of columns, and the two ways to take its step."""
