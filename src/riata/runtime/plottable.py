"""`path.plot()`, for the paths of every layer."""

from typing import Any


class PlottablePath:
    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the coefficients along the path and return the axes. See `riata.plot_path`."""
        from riata.report.paths import plot_path  # the one import that runs up the layers

        return plot_path(self, ax, **options)
