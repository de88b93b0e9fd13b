"""The figures of an answer as text, the same in a terminal and on a page."""

from collections.abc import Iterator
from typing import Any

from riata.cli.answer import Standings
from riata.cli.request import Method

TITLES = {
    Method.HSIC: "HSIC Lasso",
    Method.NOCCO: "NOCCO Lasso",
    Method.CKTA: "cKTA",
    Method.FVM: "FVM",
    Method.MRMR: "mRMR",
    Method.SPAM: "SpAM",
    Method.STEPWISE: "Kernel stepwise",
    Method.LASSO: "Lasso",
    Method.ADAPTIVE_LASSO: "Adaptive Lasso",
    Method.ELASTIC_NET: "Elastic net",
    Method.RIDGE: "Ridge",
}
_ALPHA_RULES = {
    "1se": "cross-validated, one standard error from the best",
    "min": "the best in cross-validation",
    "given": "as given",
    "k": "set by -k",
}
_FIGURES = ("score", "relevance", "coefficient")
STANDS_IN = "stands in for"
_MOST_OUTPUTS_SHOWN = 5
_MOST_REDUNDANT_SHOWN = 2


def number(value: float) -> str:
    """Four significant digits, or all the whole ones."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:#.4g}" if value else "0"


def tabulate_standings(standings: Standings) -> Iterator[list[str]]:
    """The headers, and then each row."""
    has_classes = standings.task == "classification"
    formats = {"accuracy": ".3f"} if has_classes else {"mse": "#.4g", "correlation": ".3f"}
    plain_formats = {"redundancy": "z.2f", "stability": "z.2f", "seconds": ".3f"}
    yield ["method", "features", *formats, *plain_formats]
    for result in standings.results.iter_rows(named=True):
        size = f"{result['m']:,}"
        if result["n_selected"] < result["m"]:
            size += f" ({result['n_selected']:.1f})"
        scores = [f"{result[n]:z{f}} +/- {result[f'{n}_se']:{f}}" for n, f in formats.items()]
        rest = ["" if result[n] is None else f"{result[n]:{f}}" for n, f in plain_formats.items()]
        yield [result["method"], size, *scores, *rest]


def describe_scoring(standings: Standings) -> Iterator[str]:
    model = f"kernel {'logistic' if standings.task == 'classification' else 'ridge'} regression"
    if standings.model == "boosting":
        model = "gradient boosting"
    yield (
        f"Scored by {model} on the held-out fifth of the rows: the mean of "
        f"{standings.n_splits} splits +/- its standard error."
    )
    if (standings.results["n_selected"] < standings.results["m"]).any():
        yield "In brackets is the mean number of features of a method that gave fewer."


def _figures(entry: dict[str, Any]) -> dict[str, float]:
    """A feature's or a level's score, relevance and coefficients, by their headers."""
    figures = {k: entry[k] for k in _FIGURES if isinstance(entry.get(k), float)}
    by_output = entry.get("coefficient")
    if isinstance(by_output, dict) and len(by_output) <= _MOST_OUTPUTS_SHOWN:
        figures |= {f"coef {output}": value for output, value in by_output.items()}
    return figures


def cells_of(entry: dict[str, Any]) -> dict[str, str]:
    cells = {header: number(value) for header, value in _figures(entry).items()}
    if "frequency" in entry:
        cells.pop("score", None)  # the same number
        cells = {"frequency": f"{entry['frequency']:.0%}"} | cells
    if entry.get("q_value") is not None:
        cells["q-value"] = f"{entry['q_value']:.2g}" if entry["q_value"] >= 1e-10 else "< 1e-10"
    if shown := entry.get("redundant", [])[:_MOST_REDUNDANT_SHOWN]:
        n_more = entry["n_redundant"] - len(shown)
        listed = ", ".join(other["feature"] for other in shown)
        cells[STANDS_IN] = listed + f" and {n_more:,} more" * (n_more > 0)
    return cells


def describe_model(model: dict[str, Any]) -> Iterator[str]:
    intercept = model.get("intercept")
    if isinstance(intercept, dict) and len(intercept) > _MOST_OUTPUTS_SHOWN:
        yield f"Each feature has {len(intercept)} coefficients; --json lists them."
    elif intercept is not None:
        yield f"Intercept: {_numbers(intercept)}"
    if model["family"] == "binomial":
        first, second = model["classes"]
        yield f"Coefficients are log odds of {second!r} against {first!r}."
    elif model["family"] == "cox":
        yield "Coefficients are log hazard ratios."
    rule = _ALPHA_RULES.get(model["alpha_rule"], f"the best by {model['alpha_rule'].upper()}")
    yield f"Alpha: {number(model['alpha'])} ({rule})"
    if "rmse" in model:
        yield f"Training fit: RMSE {number(model['rmse'])}; R2 {model['r2']:z.4f}"
    else:
        yield f"Training fit: {model['deviance_ratio']:.1%} of the deviance explained"


def _numbers(value: float | dict[str, float]) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{number(each)} ({output})" for output, each in value.items())
    return number(value)
