"""What a command was asked to do, checked before any file is read."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

from riata.cli.output.saving import STANDARD_INPUT, check_destination


class Method(StrEnum):
    HSIC = auto()
    NOCCO = auto()
    CKTA = auto()
    FVM = auto()
    MRMR = auto()
    SPAM = auto()
    STEPWISE = auto()
    LASSO = auto()
    ADAPTIVE_LASSO = "adaptive-lasso"
    ELASTIC_NET = "elastic-net"
    RIDGE = auto()


LINEAR = (Method.LASSO, Method.ADAPTIVE_LASSO, Method.ELASTIC_NET, Method.RIDGE)
KERNEL = (Method.HSIC, Method.NOCCO, Method.CKTA)
STREAMING = tuple(method for method in Method if method != Method.SPAM)
"""These take X that is sparse, on disk or on a cluster."""


class Task(StrEnum):
    REGRESSION = auto()
    CLASSIFICATION = auto()


class Family(StrEnum):
    GAUSSIAN = auto()
    BINOMIAL = auto()
    MULTINOMIAL = auto()
    POISSON = auto()
    GAMMA = auto()
    COX = auto()

    @property
    def task(self) -> Task:
        classes = self in (Family.BINOMIAL, Family.MULTINOMIAL)
        return Task.CLASSIFICATION if classes else Task.REGRESSION


class Pilot(StrEnum):
    RIDGE = auto()
    OLS = auto()
    LASSO = auto()


class Decimal(StrEnum):
    POINT = auto()
    COMMA = auto()


OUTPUT_SUFFIXES = (".csv", ".tsv", ".parquet", ".json")
CV_RULES = ("1se", "min")
_CRITERIA = ("aic", "bic", "ebic")
_CV_OPTIONS = ("folds", "groups", "seed")
# The options that only some methods take, and those methods.
_METHODS_OF = {
    **dict.fromkeys(("covariate", "no_robust"), KERNEL),
    **dict.fromkeys(("alpha", "folds", "seed"), (*LINEAR, Method.SPAM)),
    "groups": (*LINEAR, Method.SPAM, *KERNEL),
    **dict.fromkeys(("family", "keep", "weights", "offset", "time", "event", "strata"), LINEAR),
    "scheduler": STREAMING,
    "l1_ratio": (Method.ELASTIC_NET,),
    "pilot": (Method.ADAPTIVE_LASSO,),
}
_RANGES = {
    "k": (1, math.inf),
    "folds": (2, math.inf),
    "seed": (0, 2**32 - 1),
    "l1_ratio": (0, 1),
    "splits": (2, math.inf),
}


@dataclass(frozen=True)
class Request:
    """One field for each option; it keeps its default if the option was not given."""

    file: Path
    method: Method = Method.HSIC
    target: Sequence[str] = ()
    k: int | None = None
    stability: bool = False
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    task: Task | None = None
    covariate: Sequence[str] = ()
    no_robust: bool = False
    family: Family | None = None
    alpha: str | None = None
    l1_ratio: float | None = None
    pilot: Pilot | None = None
    keep: Sequence[str] = ()
    weights: str | None = None
    offset: str | None = None
    folds: int | None = None
    groups: str | None = None
    seed: int | None = None
    time: str | None = None
    event: str | None = None
    strata: str | None = None
    output: Path | None = None
    report: Path | None = None
    scheduler: str | None = None
    samples: Path | None = None
    id: str | None = None
    transpose: bool = False
    sheet: str | None = None
    missing: Sequence[str] = ()
    encoding: str | None = None
    decimal: Decimal | None = None

    def __post_init__(self) -> None:
        for name, methods in _METHODS_OF.items():
            if self._given(name) and self.method not in methods and not self._for_halves(name):
                raise ValueError(
                    f"{_flag(name)} does not apply to --method {self.method}. "
                    f"Leave it out, or use --method {' or '.join(methods)}."
                )
        for name in ("k", "folds", "seed", "l1_ratio"):
            if self._given(name):
                _check_range(name, getattr(self, name))
        self._check_files()
        self._check_survival()
        self._check_penalty()
        family = self.stated_family
        if family and self.task and family.task != self.task:
            raise ValueError(f"The {family} family is not for {self.task}. Leave out --task.")
        if self.method == Method.SPAM and self.penalty in (0, *_CRITERIA):
            raise ValueError("--method spam takes an --alpha above 0, 1se or min.")
        if self.stability and (self.method == Method.RIDGE or self.l1_ratio == 0):
            raise ValueError("Ridge drops no features, so --stability has nothing to count.")
        if len(self.target) > 1 and self.method in LINEAR:
            numeric = family in (None, Family.GAUSSIAN) and self.task != Task.CLASSIFICATION
            if not numeric:
                raise ValueError("Only the gaussian family takes more than one --target.")

    @property
    def stated_family(self) -> Family | None:
        return Family.COX if self.event is not None else self.family

    @property
    def stated_task(self) -> Task | None:
        return self.stated_family.task if self.stated_family else self.task

    @property
    def model_size(self) -> int | None:
        """The number of features that decides the penalty. Ridge has no such model."""
        return None if self.method == Method.RIDGE or self.l1_ratio == 0 else self.k

    @property
    def penalty(self) -> float | str:
        """`--alpha` as the estimators take it."""
        text = CV_RULES[0] if self.alpha is None else self.alpha.lower()
        if text in CV_RULES + _CRITERIA:
            return text
        try:
            if 0 <= float(text) < math.inf:
                return float(text)
        except ValueError:
            pass
        rules = ", ".join(CV_RULES + _CRITERIA)
        raise ValueError(f"--alpha must be a number, 0 or more, or one of {rules}; got {text!r}.")

    def check_destinations(self) -> None:
        if self.output:
            check_destination("--output", self.output, filter(None, (self.file, self.samples)))
        check_report(self.report, filter(None, (self.file, self.samples)))

    def _given(self, name: str) -> bool:
        return getattr(self, name) is not getattr(Request, name)

    def _for_halves(self, name: str) -> bool:
        return self.stability and name in ("groups", "seed")

    def _check_files(self) -> None:
        if self.id is not None and self.samples is None:
            raise ValueError("--id names the column that --samples is joined by. Give both.")
        if self.file == self.samples == STANDARD_INPUT:
            raise ValueError("Only one of FILE and --samples can be standard input.")
        if self.output and self.output.suffix.lower() not in OUTPUT_SUFFIXES:
            raise ValueError(f"The name of --output must end in {', '.join(OUTPUT_SUFFIXES)}.")

    def _check_survival(self) -> None:
        if self.family != Family.COX and not any(map(self._given, ("time", "event", "strata"))):
            return
        if self.family not in (None, Family.COX):
            raise ValueError(f"--time, --event and --strata are for Cox models, not {self.family}.")
        if self.event is None or len(self.target) + self._given("time") != 1:
            raise ValueError(
                "A Cox model needs --event COLUMN and one time column, as --time or --target."
            )

    def _check_penalty(self) -> None:
        if self.model_size and self.alpha is not None:
            raise ValueError("-k and --alpha both set the penalty. Give one of them.")
        if self.method in KERNEL or (self.penalty in CV_RULES and not self.model_size):
            return
        # A Lasso pilot still cross-validates, with a number of folds of its own.
        for name in ("folds",) if self.pilot == Pilot.LASSO else _CV_OPTIONS:
            if self._given(name) and not self._for_halves(name):
                cause = "-k" if self.model_size else f"--alpha {self.alpha}"
                raise ValueError(
                    f"{_flag(name)} is for cross-validation, which {cause} replaces. "
                    "Leave one of them out."
                )


@dataclass(frozen=True)
class Comparison:
    """The options of `riata compare`."""

    data: Request
    """Those that it shares with `select`, which say how to read the file."""
    methods: Sequence[Method]
    sizes: Sequence[int]
    splits: int
    seed: int
    boosting: bool

    def __post_init__(self) -> None:
        for size in self.sizes:
            _check_range("k", size)
        _check_range("splits", self.splits)
        _check_range("seed", self.seed)


def read_k(text: str) -> int | None:
    """None for "auto", which is each method's own rule."""
    try:
        return None if text.lower() == "auto" else int(text)
    except ValueError:
        raise ValueError(f"-k must be a whole number or auto; got {text!r}.") from None


def check_report(path: Path | None, inputs: Iterable[Path] = ()) -> None:
    if path is None:
        return
    check_destination("--report", path, inputs)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError("The name of --report must end in .html.")


def _check_range(name: str, value: float) -> None:
    low, high = _RANGES[name]
    if not low <= value <= high:
        allowed = f"{low} or more" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{_flag(name)} must be {allowed}; got {value}.")


def _flag(name: str) -> str:
    return "-k" if name == "k" else "--" + name.replace("_", "-")
