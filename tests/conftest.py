"""Property-based tests draw the same examples on every run and every machine."""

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
