"""One split of a comparison: select on the training rows, and score on the others."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.dummy import DummyClassifier, DummyRegressor

from riata.columns.cluster import Clustered
from riata.columns.sources import dense_columns
from riata.estimators.inputs.task import Task
from riata.estimators.inputs.validation import check_matrix
from riata.estimators.smooth.kernel_model import KernelModel
from riata.evaluation.adapters import Choice, choose, fit_copy
from riata.evaluation.measures import correlation, redundancy_rate
from riata.evaluation.rows import Encoder, Rows, input_for
from riata.glm.choosing.workspace import Split
from riata.runtime.arrays import Ints
from riata.runtime.errors import withheld_warnings
from riata.runtime.threads import parallel, parallel_map

ALL, RANDOM = "all features", "random features"
Seeded = tuple[Split, int]

# A worker's threads would spoil each other's timings.
_one_split_at_a_time = threading.Lock()


class Outcome(NamedTuple):
    method: str
    choice: Choice
    scores: dict[str, float]
    redundancy: float


@dataclass
class Trials:
    """What stays the same from split to split."""

    data: Rows
    task: Task
    selectors: dict[str, Any]
    sizes: list[int]
    model: Any
    baselines: bool
    n_jobs: int | None
    warned: dict[str, str] = field(default_factory=dict)
    """One warning of each kind, however many splits gave it."""

    def run(self, split: Split, seed: int) -> list[Outcome]:
        train, test = self.data.take(split[0]), self.data.take(split[1])
        choices = []
        # Selectors run one after another, so that each is timed with the machine to itself.
        for name, selector in self.selectors.items():
            with self._reporting(name, split[0]):
                chosen = choose(selector, train, self.sizes, self.task, seed)
            choices += [(name, choice) for choice in chosen]
        if self.baselines:
            n_columns = train.X.shape[1]
            shuffled = np.random.default_rng(seed).permutation(n_columns)
            choices += [(RANDOM, Choice(size, shuffled[:size], np.nan)) for size in self.sizes]
            choices.append((ALL, Choice(n_columns, np.arange(n_columns), np.nan)))

        # Methods often agree, and a model is fitted once for each set of columns.
        sets = list({_as_set(choice): None for _, choice in choices})

        def score(columns: bytes) -> dict[str, float]:
            with self._reporting("The model", split[0]):
                return self._score(np.frombuffer(columns, np.int64), train, test, seed)

        if isinstance(self.model, KernelModel):
            with parallel(self.n_jobs):
                scores = parallel_map(score, sets)
        else:  # it may not be safe in threads, and may have threads of its own
            scores = list(map(score, sets))
        return [
            Outcome(
                name,
                choice,
                scores[sets.index(_as_set(choice))],
                np.nan if name == ALL else _redundancy(train.select(choice.columns)),
            )
            for name, choice in choices
        ]

    def run_on(self, X: Clustered, splits: list[Seeded]) -> list[list[Outcome]]:
        """`run` for each split, on the workers that hold X."""
        found = X.spread(replace(self, data=self.data._replace(X=None))._run_with, splits)
        for _, warned in found:
            self.warned = warned | self.warned
        return [outcomes for outcomes, _ in found]

    def _run_with(self, X: Any, split: Seeded) -> tuple[list[Outcome], dict[str, str]]:
        data = self.data._replace(X=check_matrix(X, accept_sparse=True))
        own = replace(self, data=data, warned={})
        with _one_split_at_a_time:
            return own.run(*split), own.warned

    def _score(self, columns: Ints, train: Rows, test: Rows, seed: int) -> dict[str, float]:
        has_classes = self.task == "classification"
        seen, unseen = train.select(columns), test.select(columns)
        model = self.model
        if len(columns) == 0 or _is_constant(seen.X):
            model = DummyClassifier() if has_classes else DummyRegressor()
        prepare = input_for(model, seen)[0]
        model = fit_copy(model, prepare(seen), seen, self.task, seed)
        predicted = np.ravel(model.predict(prepare(unseen)))
        if has_classes:
            return {"accuracy": float(np.mean(predicted == test.y))}
        error = float(np.mean((predicted - test.y) ** 2))
        return {"mse": error, "correlation": correlation(test.y, predicted)}

    @contextmanager
    def _reporting(self, who: str, train: Ints) -> Iterator[None]:
        """Say whose error or warning it is, and count rows as the caller does."""
        with withheld_warnings() as messages:
            try:
                yield
            except ValueError as error:
                raise ValueError(f"{who} failed on {len(train)} training rows. {error}") from error
        for message in messages:
            message = re.sub(
                r"(?<=row )\d+(?=;| \(counting)", lambda row: str(train[int(row[0])]), message
            )
            kind = who + re.sub(r"[-+.\de]*\d", "", message)
            self.warned.setdefault(kind, f"{who}: {message}")


def _redundancy(rows: Rows) -> float:
    if rows.X.shape[1] < 2:
        return np.nan
    encoder = Encoder(rows)
    design = encoder.encode(rows)
    return redundancy_rate(dense_columns(design, np.arange(design.shape[1])), encoder.layout)


def _as_set(choice: Choice) -> bytes:
    return np.sort(choice.columns).astype(np.int64).tobytes()


def _is_constant(X: Any) -> bool:
    differs = X.min(axis=0) != X.max(axis=0)
    return not (differs.nnz if sp.issparse(differs) else differs.any())
