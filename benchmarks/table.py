"""Results as a Markdown table, a row a case."""

from benchmarks import accuracy
from benchmarks.cases import Case
from benchmarks.tools import is_peer

_COLUMNS = (
    "case",
    "riata",
    "fastest peer",
    "speed-up",
    "target",
    "accuracy: riata",
    "accuracy: peer",
    "MB: input / riata / peer",
    "others",
)
HEADER = f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|"


def _fastest_peer(results: dict[str, dict]) -> str | None:
    """A stopped peer counts as if it had finished then, so a speed-up is never overstated."""
    times = {
        name: result.get("seconds", result.get("stopped_at"))
        for name, result in results.items()
        if is_peer(name) and "error" not in result
    }
    return min(times, key=times.get, default=None)


def yardstick(case: Case, by_case: dict[str, dict]) -> tuple[str | None, dict]:
    """The name and result of the fastest peer, or of the case that stands in for one."""
    if case.like:
        alike = by_case[case.like].items()
        return case.like, next((result for name, result in alike if not is_peer(name)), {})
    name = _fastest_peer(by_case[case.name])
    return name, by_case[case.name].get(name, {})


def row(case: Case, by_case: dict[str, dict]) -> str:
    """`by_case` holds the results by case and tool."""
    results, (name, peer) = by_case[case.name], yardstick(case, by_case)
    ours = results.get(case.ours, {})
    input_bytes = next(iter(results.values()))["input_bytes"]
    sizes = input_bytes, ours.get("extra_bytes"), peer.get("extra_bytes")
    others = [
        f"{other} {_time(result)}" + (f" ({_found(result)})" if "found" in result else "")
        for other, result in results.items()
        if other not in (case.ours, name)
    ]
    cells = (
        case.name,
        _time(ours),
        f"{name} {_time(peer)}" if name else "-",
        _speed_up(ours, peer, case.target),
        _ratio(case.target),
        _accuracy(ours, results),
        "-" if case.like else _accuracy(peer, results),
        " / ".join("-" if size is None else f"{size / 1e6:.0f}" for size in sizes),
        ", ".join(others),
    )
    return f"| {' | '.join(cells)} |"


def _time(result: dict) -> str:
    if "seconds" in result:
        return f"{result['seconds']:.3g} s"
    if "stopped_at" in result:
        return f"> {result['stopped_at']:.3g} s"
    return "failed" if "error" in result else "-"


def _speed_up(ours: dict, peer: dict, target: float) -> str:
    if "seconds" not in ours or not peer or "error" in peer:
        return "-"
    if "stopped_at" in peer:
        return f"> {_ratio(peer['stopped_at'] / ours['seconds'])}"
    ratio = peer["seconds"] / ours["seconds"]
    return _ratio(ratio) + ("" if ratio >= target else " (missed)")


def _ratio(ratio: float) -> str:
    if ratio < 0.1:
        return f"1/{1 / ratio:.0f}"
    if ratio < 0.5:
        return f"1/{1 / ratio:.1f}"
    return f"{ratio:.{1 if ratio < 10 else 0}f}x"


def _accuracy(result: dict, results: dict[str, dict]) -> str:
    if "objective" in result:
        gap = accuracy.worst_gap(result, results.values())
        return f"gap {gap:.0e}, KKT {result['kkt']:.0e}, {len(result['objective'])} solved"
    return _found(result) if "found" in result else "-"


def _found(result: dict) -> str:
    return f"{result['found']} of {result['wanted']} in {result['selected']}"
