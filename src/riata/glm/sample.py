"""A problem on some of its rows, in the units that the solvers work in.

Each sample fills and standardises its own rows, so nothing reaches a training set from its test
set. The response and the loss are scaled too, so that one tolerance suits all data.
"""

from dataclasses import dataclass

import numpy as np

from riata.glm.blocks import Block, make_block
from riata.glm.families import Gaussian
from riata.glm.layout import Layout
from riata.glm.moments import Moments
from riata.glm.pools import Pool, ProductPool, RowPool
from riata.glm.problem import Problem, Solutions, count_features
from riata.runtime.arrays import Bools, Floats, Ints, appended, every, positions_in
from riata.runtime.lazy import cached_property
from riata.solvers.convergence import EXACT
from riata.solvers.penalty import Penalty


@dataclass
class Lanes:
    """Solutions in a sample's units. Among `columns`, one past the last of X is the intercept."""

    alphas: Floats
    columns: Ints
    coef: Floats
    """(lanes, outputs, columns)."""
    loss: Floats
    violation: Floats
    converged: Bools

    def take(self, lanes: Ints | Bools) -> "Lanes":
        quality = self.loss[lanes], self.violation[lanes], self.converged[lanes]
        return Lanes(self.alphas[lanes], self.columns, self.coef[lanes], *quality)


class Sample:
    def __init__(self, problem: Problem, moments: Moments, rows: Ints) -> None:
        self.problem, self.rows = problem, rows
        self.weights = problem.weights[rows]
        self.weights /= self.weights.sum()
        self._moments, self.use_products = moments, moments.use_products
        mean, self.spread = moments.mean_and_scale(rows)
        self.mean = appended(mean, 0)
        """Also what stands in a column's gaps."""
        self._centred = problem.fit_intercept or problem.family.name == "cox"
        self.centre = self.mean if self._centred else np.zeros(len(self.mean))
        self._scale_columns()
        usable = appended((self.spread > 0) & np.isfinite(problem.factors), problem.fit_intercept)
        self.usable = usable.nonzero()[0]
        self._scale_response()
        self._loss_at_zero: float | None = None

    def _scale_columns(self) -> None:
        """Set each column's divisor, the penalty's unit in the result, and degrees of freedom."""
        spread, groups, layout = self.spread, self.problem.feature_groups, self.problem.layout
        own_unit: Floats | float = 1.0
        self.degrees: Floats | float = 1.0
        if layout is not None:  # a category has no units, so it is always standardised
            own_unit = np.sqrt(np.where(layout.is_level & (spread > 0), self.mean[:-1], 1))
            spread, self.degrees = np.where(layout.is_level, 1, spread), layout.degrees(spread > 0)
        if groups is not None and not self.problem.standardize:
            # The norm of a group in original units stays a norm only under one common divisor.
            spread = np.sqrt(np.bincount(groups, spread**2) / np.bincount(groups))[groups]
        divisors = spread + (spread == 0)
        self.scale = appended(divisors * own_unit, 1)
        if every(self.scale[:-1] == self.spread):  # each fold has these, and X may be wide
            self.spread = self.scale[:-1]
        self.per_unit = 1.0 if self.problem.standardize else appended(1 / divisors, 1)

    def _scale_response(self) -> None:
        """Set the shift and unit of each output's linear predictor, and the unit of the loss."""
        problem, family, n_outputs = self.problem, self.problem.family, self.problem.n_outputs
        y = problem.y.take(self.rows, axis=1)
        self.offset = None if problem.offset is None else problem.offset.take(self.rows, axis=1)
        self.shift, self.unit = np.zeros(n_outputs), np.ones(n_outputs)
        self.first_intercept: Floats = np.zeros(n_outputs)
        self._loss_unit = self._l1_unit = self.ridge_unit = 1.0
        if isinstance(family, Gaussian):
            y, self.offset = y if self.offset is None else y - self.offset, None
            mean = y[:, 0] + (y - y[:, :1]) @ self.weights
            self.shift = mean * problem.fit_intercept
            own_scales = family.standardize_response and n_outputs > 1
            # In place, as the first touch of fresh memory takes longer than the arithmetic.
            squares = y - (mean if own_scales else self.shift)[:, None]
            variance = np.square(squares, out=squares) @ self.weights
            if n_outputs > 1 and not own_scales:
                variance[:] = variance.sum() / n_outputs
            self.unit = np.sqrt(variance + (variance == 0))
            y -= self.shift[:, None]
            y /= self.unit[:, None]
            self._l1_unit = 1.0 if own_scales else self.unit[0]
            self.ridge_unit = self.unit[0] if n_outputs == 1 else 1.0  # as glmnet has it
            self._loss_unit = self._l1_unit**2
        elif family.name != "cox":
            self.first_intercept = family.link(y @ self.weights)
            if n_outputs == 1 and problem.fit_intercept:
                typical = np.asarray(family.curvature(y, self.first_intercept[:, None]))
                self._loss_unit = self._l1_unit = self.ridge_unit = max(
                    float(typical.sum()) / typical.size, 1e-100
                )
            if self.offset is not None:
                self.first_intercept = self.first_intercept - self.offset @ self.weights
        self.y = y
        self.loss_weights = self.weights if problem.is_gaussian else self.weights / self._loss_unit
        strata = None if problem.strata is None else problem.strata[self.rows]
        self.likelihood = family.bind(y, self.loss_weights, strata)

    @cached_property
    def n_free(self) -> int:
        """The coefficients of one output, less the spare level of each category."""
        if isinstance(self.degrees, float):
            return len(self.usable)
        return round(appended(self.degrees, 1)[self.usable].sum())

    @cached_property
    def free(self) -> Ints:
        """The usable columns without a penalty, and the intercept."""
        return self.usable[appended(self.problem.factors, 0)[self.usable] == 0]

    def first_model(self) -> Lanes:
        """The intercept alone, at its first value. Without an offset that is seldom improved on."""
        n_columns = int(self.problem.fit_intercept)
        coef, slope = self.first_intercept[None, :, None].repeat(n_columns, axis=2), 0.0
        if self.use_products:
            if self._loss_at_zero is None:
                self._loss_at_zero = self._standardised_products[2]
            loss = np.array([self._loss_at_zero])
        else:
            eta = coef.sum(axis=2, keepdims=True).repeat(len(self.rows), axis=2)
            loss, slopes = self.likelihood.evaluate(
                eta if self.offset is None else eta + self.offset
            )
            slope = n_columns * np.abs(slopes.sum(axis=2)).max()
        is_best = slope <= EXACT * min(100 * loss[0], 1)
        columns = self.usable[len(self.usable) - n_columns :]
        return Lanes(np.zeros(1), columns, coef, loss, np.array([slope]), np.array([is_best]))

    def penalty(self, l1_ratio: float) -> Penalty:
        """The penalty on all (output, column) pairs, the intercepts' included."""
        problem, n_outputs = self.problem, self.problem.n_outputs
        factors = appended(problem.factors, 0)
        factors[np.isinf(factors)] = 1
        weight = factors * (l1_ratio / self._l1_unit * self.per_unit)
        ridge = factors * ((1 - l1_ratio) / self.ridge_unit * self.per_unit**2)
        group_of = np.arange(len(factors))
        if problem.feature_groups is not None and l1_ratio > 0:
            group_of = np.append(problem.feature_groups, problem.feature_groups.max() + 1)
            sizes = np.bincount(group_of, np.r_[np.isfinite(problem.factors) * self.degrees, 1])
            weight = np.bincount(group_of, weight) / np.bincount(group_of) * np.sqrt(sizes)
        if n_outputs > 1:
            ridge = np.concatenate([ridge] * n_outputs)
            if problem.family.grouped and l1_ratio > 0:
                group_of = np.concatenate([group_of] * n_outputs)
            else:
                group_of = (group_of + len(weight) * np.arange(n_outputs)[:, None]).ravel()
                weight = np.concatenate([weight] * n_outputs)
        if len(weight) == len(group_of):
            weight, group_of = weight[group_of], np.arange(len(group_of))
        lower, upper = self._bounds
        return Penalty(group_of, weight, ridge, lower.ravel(), upper.ravel())

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        if not self.problem.is_bounded:
            return self.problem.no_bounds
        to_own = self.scale / self.unit[:, None]
        lower, upper = np.append(self.problem.lower, -np.inf), np.append(self.problem.upper, np.inf)
        return lower * to_own, upper * to_own

    def variables(self, columns: Ints) -> Ints:
        """Where the coefficients of these columns stand among all (output, column) pairs."""
        if self.problem.n_outputs == 1:
            return columns
        return (columns + len(self.scale) * np.arange(self.problem.n_outputs)[:, None]).ravel()

    def pool(self, columns: Ints, old: Pool | None = None) -> Pool:
        if not self.use_products:
            block = self.block(columns, old.block if isinstance(old, RowPool) else None)
            rows = block, self.likelihood, self.weights, self.offset
            return RowPool(*rows, columns, self.problem.n_outputs)
        gram, correlations, loss_at_zero = self._standardised_products
        gram, correlations = gram.take(columns, 0).take(columns, 1), correlations.take(columns, 1)
        return ProductPool(gram, correlations, loss_at_zero, columns, len(self.y))

    def block(self, columns: Ints, old: Block | None = None) -> Block:
        units = self.centre[columns], self.scale[columns], self.mean[columns]
        return make_block(self.problem.X, self.rows, columns, *units, old)

    @cached_property
    def _standardised_products(self) -> tuple[Floats, Floats, float]:
        mean, second = self._moments.products(self.rows, self.mean)
        if not self.problem.fit_intercept:
            second = second + np.outer(mean, mean)
        n_columns = len(self.spread)
        divisors = np.concatenate((self.scale[:-1], self.unit))
        second /= divisors
        second /= divisors[:, None]
        gram, correlations = np.zeros((n_columns + 1,) * 2), np.zeros((len(self.y), n_columns + 1))
        gram[:-1, :-1], gram[-1, -1] = second[:n_columns, :n_columns], 1
        correlations[:, :-1] = second[n_columns:, :n_columns]
        self._loss_at_zero = 0.5 * float(second.diagonal()[n_columns:].sum())
        return gram, correlations, self._loss_at_zero

    def release(self) -> None:
        """Free what is large and can be made again."""
        vars(self).pop("_standardised_products", None)

    def deviance(self, loss: Floats) -> Floats:
        return 2 * self._loss_unit * np.maximum(loss, 0)  # a perfect fit can round below 0

    def count(self, lanes: Lanes) -> Ints:
        """The features in each lane's model."""
        own = slice(lanes.columns.searchsorted(len(self.spread)))
        return count_features(self.problem.layout, lanes.columns[own], lanes.coef[:, :, own])

    def to_solutions(self, lanes: Lanes) -> Solutions:
        used = lanes.coef.any(axis=(0, 1)) & (lanes.columns < len(self.spread))
        columns = lanes.columns[used]
        coef = lanes.coef.compress(used, axis=2)
        coef *= self.unit[:, None] / self.scale[columns]
        if self.problem.layout is not None and self.problem.layout.has_levels and self._centred:
            columns, coef = self._centre_levels(self.problem.layout, columns, coef)
        intercept = np.zeros(coef.shape[:2])
        if self.problem.fit_intercept:
            has_own = len(lanes.columns) > 0 and lanes.columns[-1] == len(self.spread)
            own = lanes.coef[:, :, -1] if has_own else 0.0
            intercept = self.shift + self.unit * own - coef @ self.centre[columns]
        if self.problem.family.name == "multinomial":
            intercept -= intercept.mean(axis=1, keepdims=True)
        quality = self.deviance(lanes.loss), lanes.violation * self._l1_unit, lanes.converged
        return Solutions(lanes.alphas, columns, coef, intercept, *quality, self.problem.layout)

    def _centre_levels(self, layout: Layout, columns: Ints, coef: Floats) -> tuple[Ints, Floats]:
        """Give each category's effects a mean of 0, which is then the effect of an unseen level.

        A penalty does that by itself, but without one any shift fits as well.
        """
        present = np.flatnonzero(self.spread > 0)
        every = present[np.isin(layout.feature_of[present], layout.feature_of[columns])]
        spread = np.zeros((*coef.shape[:2], len(every)))
        spread[:, :, np.searchsorted(every, columns)] = coef
        is_free = np.isinf(self.problem.lower[every]) & np.isinf(self.problem.upper[every])
        return every, spread - is_free * layout.level_means(every, spread, self.mean[:-1])

    def from_solution(self, solutions: Solutions, index: int) -> tuple[Ints, Floats]:
        """The columns and coefficients of one model, in this sample's units."""
        coef, columns = solutions.coef[index], solutions.columns
        intercept = solutions.intercept[index] - self.shift + coef @ self.centre[columns]
        own = np.c_[coef * self.scale[columns], intercept] / self.unit[:, None]
        columns = np.append(columns, len(self.spread))
        used = own.any(axis=0)
        groups = self.problem.feature_groups
        labels = np.arange(len(self.scale)) if groups is None else np.r_[groups, -1]
        unpenalised = np.r_[self.problem.factors, 0] == 0
        wanted = self.usable[(np.isin(labels, labels[columns[used]]) | unpenalised)[self.usable]]
        places = positions_in(columns, wanted)
        coef = np.where(places >= 0, own[:, places], 0.0)
        lower, upper = (limit[:, wanted] for limit in self._bounds)
        return wanted, np.clip(coef, lower, upper)
