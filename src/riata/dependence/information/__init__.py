"""Mutual information, and the two searches that use it: mRMR's and FVM's."""
