"""The screen for an X that is read a block at a time. Folds in lockstep share each pass."""

from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from riata.columns.sources import ByColumn, column_sums
from riata.glm.problem import Problem
from riata.glm.sample import Sample
from riata.glm.tracing.screen import ROUNDING, Screen, rank_products, standardise, unit_residuals
from riata.runtime.arrays import Bools, Floats, Ints, blocks, read_only
from riata.runtime.lockstep import together
from riata.runtime.threads import parallel_map
from riata.solvers.penalty import Penalty

_TILE = 512
_STRIP = 1 << 14
_N_SPARE = 400
Arrays = dict[str, Floats]


class _Check(NamedTuple):
    """One sample's question to a block of columns."""

    residuals: Floats
    by_row: tuple[Floats, Floats]
    alphas: Floats
    pool: Ints
    root_of_rows: float
    joins_outputs: bool
    heeds_bounds: bool


class _Leaders(NamedTuple):
    columns: Ints
    values: Floats

    def first(self, n_kept: int) -> "_Leaders":
        if len(self.values) <= n_kept:
            return self
        kept = np.argpartition(self.values, -n_kept)[-n_kept:]
        return _Leaders(self.columns[kept], self.values[kept])


_Finding = tuple[Bools, _Leaders, _Leaders]


class StreamedScreen(Screen):
    """X is standardised a tile at a time.

    Wide X is ranked where its blocks lie, and only the leading columns come back. That cannot be
    done for a feature group, which may span blocks.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._units = ByColumn(mean=self._profile.mean, factor=1 / self._divisor)
        self._has_gaps = len(problem.gappy) > 0
        self._gauges: WeakKeyDictionary[Sample, tuple[ByColumn, float]] = WeakKeyDictionary()

    def rank(
        self, sample: Sample, penalty: Penalty, residuals: Floats, alphas: Floats, outside: Bools
    ) -> tuple[Bools, Floats, Floats]:
        problem = sample.problem
        if problem.l1_ratio == 0:  # nothing keeps a column out
            urge = np.full(len(outside), np.inf)
            return np.full(len(alphas), outside.any()), urge.copy(), urge
        if self._X.is_tall or problem.feature_groups is not None:
            return super().rank(sample, penalty, residuals, alphas, outside)
        if sample not in self._gauges:
            self._gauges[sample] = self._gauge(sample, penalty)
        gauge, unit = self._gauges[sample]
        check = _Check(
            *unit_residuals(residuals, sample.rows, len(self._X), np.float32),
            alphas * unit,
            sample.usable[~outside[sample.usable]],
            np.sqrt(len(sample.rows)),
            penalty.grouped,
            not (penalty.lower.all() and penalty.upper.all()),
        )
        failed, violators, candidates = together(self._rank_all, (check, gauge), cost=2)
        excess, entry = np.zeros(len(outside)), np.zeros(len(outside))
        excess[violators.columns] = violators.values
        entry[candidates.columns] = candidates.values / unit
        entry[penalty.weight[penalty.group_of[: len(entry)]] == 0] = np.inf
        return failed, excess, entry

    def _gauge(self, sample: Sample, penalty: Penalty) -> tuple[ByColumn, float]:
        """What turns a product into an entry alpha, and the unit of that: the least weight."""
        problem = sample.problem
        weight = penalty.weight[penalty.group_of[: len(sample.spread)]]
        counts = (sample.spread > 0) & np.isfinite(problem.factors) & (weight > 0)
        unit = float(weight[counts].min()) if counts.any() else 1.0
        share = np.divide(unit, weight, out=np.zeros(len(weight)), where=counts)
        factor, shift = self._conversion(sample)
        arrays = {"factor": factor * share, "shift": shift * share}
        if self._has_gaps:
            arrays["step"] = self._gap_step(sample, factor)
        if problem.is_bounded:
            arrays |= {"lower": np.sign(problem.lower), "upper": np.sign(problem.upper)}
        single = {name: np.float32(values.clip(-1e38, 1e38)) for name, values in arrays.items()}
        return ByColumn(**single), unit

    def _rank_all(self, requests: list[tuple[_Check, ByColumn]]) -> list[_Finding]:
        checks, gauges = zip(*requests, strict=True)
        rank = partial(_rank_block, checks)
        return _merge(checks, self._X.uncut().map(rank, "columns", None, self._units, *gauges))

    def _products(self, residuals: Floats) -> tuple[Floats, Floats | None]:
        products = together(self._multiply_all, residuals, cost=2)
        return products[0], products[1][:, self._gappy] if self._has_gaps else None

    def _multiply_all(self, requests: list[Floats]) -> list[Floats]:
        residuals = requests[0] if len(requests) == 1 else np.concatenate(requests)
        multiply = partial(_multiply_block, residuals, self._has_gaps)
        products = column_sums(self._X, multiply, self._units)
        return np.split(products, np.cumsum([len(own) for own in requests[:-1]], dtype=int), axis=1)


def _multiply_block(
    residuals: Floats, has_gaps: bool, block: Floats, rows: slice, _: Any, units: Arrays
) -> Floats:
    return _multiply(residuals[:, rows], has_gaps, block, slice(0, block.shape[1]), units)


def _multiply(
    residuals: Floats, has_gaps: bool, block: Floats, strip: slice, units: Arrays
) -> Floats:
    """Products with some standardised columns and, after those, with the marks of their gaps."""
    # From a worker's message arrays come read-only, which would be another compilation.
    mean, factor = (np.require(units[name], requirements="W") for name in ("mean", "factor"))
    cells = read_only(block)
    width, run = strip.stop - strip.start, _TILE if block.flags.c_contiguous else 16
    n_bands = min(max(_STRIP // 2 // width, 1), len(block) // _TILE + 1)
    products = np.empty((n_bands, 1 + has_gaps, len(residuals), width), np.float32)

    def add_up(task: tuple[int, slice]) -> None:
        band, part = task
        left, right = strip.start + part.start, strip.start + part.stop
        tile = np.empty((_TILE, right - left), np.float32)
        total = np.zeros((*products.shape[1:3], right - left), np.float32)
        for rows in blocks(len(block), _TILE)[band::n_bands]:
            bounds = rows.start, rows.stop, left, right
            standardise(cells, mean, factor, bounds, run, (rows.start, left), tile)
            total[0] += residuals[:, rows] @ tile[: rows.stop - rows.start]
            if has_gaps:
                total[1] += residuals[:, rows] @ np.float32(np.isnan(cells[rows, left:right]))
        products[band, :, :, part] = total

    parallel_map(add_up, [(i, part) for i in range(n_bands) for part in blocks(width, _TILE)])
    return products[0] if n_bands == 1 else products.sum(axis=0)


def _rank_block(
    checks: tuple[_Check, ...], block: Floats, _: Any, columns: Ints, units: Arrays, *gauges: Arrays
) -> list[_Finding]:
    residuals = np.concatenate([check.residuals for check in checks])
    cuts = np.cumsum([len(check.residuals) for check in checks[:-1]], dtype=int)

    def rank_strip(strip: slice) -> list[_Finding]:
        products = _multiply(residuals, "step" in gauges[0], block, strip, units)
        own = [{name: values[strip] for name, values in gauge.items()} for gauge in gauges]
        tasks = zip(checks, own, np.split(products, cuts, axis=1), strict=True)
        return parallel_map(lambda task: _rank_columns(columns[strip], *task), tasks)

    return _merge(checks, [rank_strip(strip) for strip in blocks(len(columns), _STRIP)])


def _rank_columns(columns: Ints, check: _Check, gauge: Arrays, products: Floats) -> _Finding:
    """The gauge has divided each column by its weight, which leaves weights of 1."""
    factor, shift = (gauge[name].astype(np.float64) for name in ("factor", "shift"))
    filled = products[0] + gauge["step"] * products[1] if "step" in gauge else products[0]
    slack = ROUNDING * check.root_of_rows * (factor + np.abs(shift) / 8)

    size, n_outputs = len(columns) + 1, len(filled) // (len(check.alphas) + 1)
    n_groups, variables = size if check.joins_outputs else size * n_outputs, size * n_outputs
    lower, upper = np.full(size, -1.0), np.ones(size)
    if check.heeds_bounds:
        lower[:-1], upper[:-1] = gauge["lower"], gauge["upper"]
    limits = np.tile(lower, n_outputs), np.tile(upper, n_outputs)
    group_of = np.tile(np.arange(n_groups), variables // n_groups)
    penalty = Penalty(group_of, np.ones(n_groups), np.zeros(variables), *limits)
    outside = np.append(~np.isin(columns, check.pool), False)
    failed, *ranks = rank_products(
        filled, check.by_row, (factor, shift, slack), penalty, check.alphas, outside
    )
    violators, candidates = (
        _Leaders(columns[kept], values[kept]).first(len(check.pool) + _N_SPARE)
        for values in ranks
        for kept in [np.flatnonzero(values[:-1] > 0)]
    )
    return failed, violators, candidates


def _merge(checks: tuple[_Check, ...], by_piece: list[list[_Finding]]) -> list[_Finding]:
    """For each check, what the pieces found; no more columns than the next pool could take."""
    merged = []
    for check, findings in zip(checks, zip(*by_piece, strict=True), strict=True):
        failed, *ranks = zip(*findings, strict=True)
        violators, candidates = (
            _Leaders(*map(np.concatenate, zip(*leaders, strict=True))).first(
                len(check.pool) + _N_SPARE
            )
            for leaders in ranks
        )
        merged.append((np.any(failed, axis=0), violators, candidates))
    return merged
