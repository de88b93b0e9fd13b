"""Seeded problems, and the grid and folds that every tool is given.

The linear problems come standardised, so that tools which standardise and tools which do not
minimise one objective.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import io, signal, sparse, special

from benchmarks import losses
from riata.smoothing.splines import spline_design

CORRELATION = 0.5
N_TRUE = 30
N_OUTPUTS = 4  # classes or responses
N_ALPHAS = 100
N_FOLDS = 10
N_BASIS = 4


@dataclass(frozen=True)
class Problem:
    """X is a C-ordered float64 array or a CSC matrix. For "mgaussian", y has several columns."""

    X: np.ndarray | sparse.csc_matrix
    y: np.ndarray
    family: str
    group_size: int = 1
    true_features: tuple[int, ...] = ()
    unexpanded: np.ndarray | None = None


def correlated(n: int, p: int, family="gaussian", seed=0, group_size=1) -> Problem:
    """AR(1) columns, of which a few dozen, in whole groups, carry the signal."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((n, p))
    noise[:, 1:] *= np.sqrt(1 - CORRELATION**2)
    X = standardized(signal.lfilter([1.0], [1.0, -CORRELATION], noise, axis=1))
    n_true = N_TRUE if p >= N_TRUE else p // 2
    groups = rng.choice(p // group_size, n_true // group_size, replace=False)
    true = (groups[:, None] * group_size + np.arange(group_size)).ravel()
    y = _response(X[:, true], family, rng)
    return Problem(X, y, family, group_size, tuple(true.tolist()))


def awkward(
    n: int, p: int, family="gaussian", seed=0, *, shared=0.0, tails=np.inf, n_outputs=N_OUTPUTS
) -> Problem:
    """Columns that all have the correlation `shared`, and Student's t with `tails` degrees."""
    rng = np.random.default_rng([seed, n, p])
    X = rng.standard_normal((n, p)) if np.isinf(tails) else rng.standard_t(tails, (n, p))
    X = standardized(np.sqrt(1 - shared) * X + np.sqrt(shared) * rng.standard_normal((n, 1)))
    true = rng.choice(p, min(12, p // 2, n // 30), replace=False)
    # Bounded, since a count or a time is the exponential of their sum.
    y = _response(X[:, true].clip(-4, 4), family, rng, n_outputs)
    return Problem(X, y, family, true_features=tuple(true.tolist()))


def sparse_logistic(n: int, p: int, density=0.001, seed=0) -> Problem:
    """One column in a hundred carries signal: with fewer, most rows would hold none of them."""
    rng = np.random.default_rng(seed)
    X = sparse.random(n, p, density, "csc", random_state=rng, data_rvs=rng.standard_normal)
    X = standardized(X)
    true = rng.choice(p, max(N_TRUE, p // 100), replace=False)
    return Problem(X, _response(X[:, true], "binomial", rng), "binomial")


def nonlinear(n: int, p: int, seed=0) -> Problem:
    """The additive model of Yamada et al. (2014), on correlated columns."""
    rng = np.random.default_rng(seed + 1)
    X = correlated(n, p, seed=seed).X
    true = rng.choice(p, 4, replace=False)
    a, b, c, d = X[:, true].T
    y = -2 * np.sin(2 * a) + b**2 + c + np.exp(-d) + rng.standard_normal(n)
    return Problem(X, y, "gaussian", true_features=tuple(true.tolist()))


def additive(make: Callable[[], Problem]) -> Problem:
    """Another problem on SpAM's spline basis, where SpAM is a group Lasso."""
    raw = make()
    X = np.ascontiguousarray(spline_design(raw.X, N_BASIS)[1])
    y = standardized(raw.y) if raw.family == "gaussian" else raw.y
    return Problem(X, y, raw.family, N_BASIS, unexpanded=raw.X)


def labelled(file: Path) -> Problem:
    """A data set of the ASU feature selection repository, in its own units."""
    data = io.loadmat(file)
    classes, y = np.unique(data["Y"].ravel(), return_inverse=True)
    family = "binomial" if len(classes) == 2 else "multinomial"
    return Problem(np.ascontiguousarray(data["X"], dtype=float), y.astype(float), family)


def labelled_standardized(file: Path, as_sparse=False) -> Problem:
    raw = labelled(file)
    X = sparse.csc_matrix(raw.X) if as_sparse else raw.X
    return Problem(standardized(X), raw.y, raw.family)


def regression(file: Path) -> Problem:
    data = np.load(file)
    return Problem(standardized(data["X"]), standardized(data["y"].ravel()), "gaussian")


def standardized(X):
    """Columns with unit standard deviation, centred unless X is sparse."""
    if not sparse.issparse(X):
        X = np.array(X, dtype=float, order="C")
        X -= X.mean(axis=0)
        X /= X.std(axis=0)
        return X
    sd = np.sqrt(np.ravel(X.power(2).mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2)
    return (X @ sparse.diags(1 / np.where(sd > 0, sd, 1))).tocsc().sorted_indices()


def alpha_grid(problem: Problem, l1_ratio=1.0) -> np.ndarray:
    """glmnet's default range, all of it: no tool stops early."""
    n, p = problem.X.shape
    gradient = problem.X.T @ _null_residual(problem.y, problem.family) / n
    by_group = gradient.reshape(p // problem.group_size, -1)
    largest = np.linalg.norm(by_group, axis=1).max() / np.sqrt(problem.group_size)
    return largest / max(l1_ratio, 1e-3) * np.geomspace(1, 1e-2 if n < p else 1e-4, N_ALPHAS)


def fold_labels(n: int, seed=0) -> np.ndarray:
    """Each row's fold. adelie accepts only a seed, so these are the folds it draws from it."""
    order = np.random.RandomState(seed).permutation(n)
    labels = np.empty(n, dtype=int)
    for fold, rows in enumerate(np.array_split(order, N_FOLDS)):
        labels[rows] = fold
    return labels


def _response(X_true, family: str, rng: np.random.Generator, n_outputs=N_OUTPUTS) -> np.ndarray:
    n, n_true = X_true.shape
    shape = (n_true, n_outputs) if family in ("multinomial", "mgaussian") else (n_true,)
    eta = standardized(X_true @ (rng.choice([-1, 1], shape) * rng.uniform(0.5, 1.5, shape)))
    match family:
        case "gaussian" | "mgaussian":  # the signal explains two thirds of the variance
            return standardized(np.sqrt(2) * eta + rng.standard_normal(eta.shape))
        case "binomial":
            return (rng.random(n) < special.expit(2 * eta)).astype(float)
        case "multinomial":
            return np.argmax(1.5 * eta + rng.gumbel(size=eta.shape), axis=1).astype(float)
        case "poisson":
            return rng.poisson(np.exp(0.5 + 0.7 * eta)).astype(float)
        case "gamma":
            return rng.gamma(3, np.exp(0.7 * eta) / 3)
        case "cox":  # a third censored; whole days, so there are ties
            death, censoring = rng.exponential(np.exp(-eta)), rng.exponential(2.5, n)
            days = np.ceil(365 * np.minimum(death, censoring))
            return np.column_stack([days, death <= censoring])
    raise ValueError(f"Unknown family {family!r}.")


def _null_residual(y: np.ndarray, family: str) -> np.ndarray:
    """Minus the gradient of the summed loss in the linear predictor, with no feature in."""
    if family == "cox":
        return losses.cox(y, np.zeros((len(y), 1)))[1]
    if family == "multinomial":
        y = losses.one_hot(y)
    return y / y.mean() - 1 if family == "gamma" else y - y.mean(axis=0)
