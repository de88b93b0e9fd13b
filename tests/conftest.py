"""Tests draw the same examples, and see the same output, on every run and every machine."""

import math

import pytest
from hypothesis import HealthCheck, settings

# No deadline, since the first call of a kernel compiles it.
settings.register_profile(
    "riata",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("riata")


@pytest.fixture(autouse=True, scope="session")
def no_note_of_compilation():
    """Which test meets an empty cache is a matter of chance."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("riata.cli.output.progress._QUIET_COMPILING", math.inf)
        yield
