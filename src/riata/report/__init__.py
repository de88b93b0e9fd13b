"""Plots and the HTML page. They read results and fit nothing."""
