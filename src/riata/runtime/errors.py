"""The warning category of riata. Bad input raises a plain ValueError."""


class RiataWarning(UserWarning):
    """The fit ran, but something about the data or the result needs a look."""
