"""Stepwise search for the columns of a joint kernel model."""
