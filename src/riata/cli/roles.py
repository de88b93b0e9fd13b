"""Which columns of the file play which role."""

from collections.abc import Sequence
from dataclasses import dataclass

from riata.cli.request import Request
from riata.tables.table import Table

ROW_OPTIONS = ("target", "time", "event", "covariate", "weights", "offset", "groups", "strata")
_STATUS = {"drop": "dropped", "id": "identifier"}


@dataclass(frozen=True)
class Roles:
    """Column names as the file spells them."""

    features: list[str]
    of: dict[str, list[str]]
    """The columns that each option names. A Cox model's time is its "target"."""

    def status_of_others(self) -> dict[str, str]:
        """Why each column that an option took is not a feature."""
        return {
            name: _STATUS.get(option, option)
            for option in ("id", "drop", *ROW_OPTIONS)
            for name in self.of.get(option, ())
        }


def assign_roles(table: Table, request: Request, key: str | None) -> Roles:
    """Find each option's columns. The features are the others, but for the sample names `key`."""
    of = {
        option: _find(table, option, getattr(request, option))
        for option in (*ROW_OPTIONS, "drop", "keep")
    }
    if not of["target"] and not of["time"]:
        if table.default_target is None:
            raise ValueError(f"Name the column to explain with --target. {table.list_names()}")
        of["target"] = _find(table, "target", table.default_target)

    role_of: dict[str, str] = {}
    for option, names in of.items():
        for name in names:
            other = role_of.setdefault(name, option)
            # Patients of one centre can share both a fold and a baseline hazard.
            if other != option and {other, option} != {"groups", "strata"}:
                raise ValueError(
                    f"Column {name!r} is given to both --{other} and --{option}. Choose one."
                )
    of["target"] += of.pop("time")
    of["categorical"] = _find(table, "categorical", request.categorical)
    of["id"] = [] if key is None or key in role_of else [key]
    role_of |= dict.fromkeys(of["id"], "id")
    for name in of["target"] + of["event"] + of["covariate"]:
        if name.startswith("^") and name.endswith("$"):
            raise ValueError(f"Polars takes the name {name!r} for a pattern. Rename the column.")

    features = [name for name in table.features if role_of.get(name, "keep") == "keep"]
    if not features:
        raise ValueError("No column is left to select from. The file needs at least one feature.")
    for name in set(of["keep"]).difference(features):
        raise ValueError(f"--keep takes a feature, which {name!r} is not.")
    if request.model_size and request.model_size < len(of["keep"]):
        raise ValueError(f"-k counts the {len(of['keep'])} columns of --keep. Raise it.")
    return Roles(features, of)


def _find(table: Table, option: str, typed: str | Sequence[str] | None) -> list[str]:
    found: list[str] = []
    for text in [typed] if isinstance(typed, str) else typed or ():
        try:
            name = table.find(text)
        except ValueError as error:
            raise ValueError(f"--{option}: {error}") from error
        if option in ROW_OPTIONS and name in table.in_both_files:
            raise ValueError(
                f"--{option}: {name!r} is in both files, with different values. Rename one."
            )
        found += table.bundles.get(name, [name])
    if isinstance(typed, str) and option != "target" and len(found) > 1:
        raise ValueError(f"--{option} takes one column, such as {found[0]!r}.")
    return list(dict.fromkeys(found))
