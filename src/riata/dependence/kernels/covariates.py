"""What covariates explain, and a target's kernel without it.

Each covariate's own effect is taken out of every kernel. But a kernel is not linear, so even
covariates whose effects on a variable add up act on its kernel together. Those joint effects are
taken out of the target alone: the HSIC sees only what both kernels keep, and columns cost no more.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from riata.dependence.kernels.factors import delta_factor
from riata.dependence.kernels.scaling import standardise
from riata.dependence.kernels.target import Target, adjusted, cross, numeric_target
from riata.runtime.arrays import Floats, Ints, blocks

# The components of a numeric covariate that are removed: those down to this share of the first.
_DETAIL = 1e-3
# Each product of covariates costs a row's worth of evidence, and more rows notice finer effects.
# So there are this many for each root of the rows, within these sizes.
_PRODUCTS_PER_ROOT, _MAX_PRODUCTS, _MAX_CELLS = 1.25, 128, 2**25
# A unit row that keeps less of its square than this is in the span of those before it.
_NEW = 1e-5
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Covariates:
    basis: Floats
    """Orthonormal, centred rows that span each covariate's own effect."""
    lines: Floats | None
    """The same for just their levels and straight lines; None if there is one covariate."""

    def removed_from(self, target: Target) -> Target:
        """`target` has had none removed yet, and is used up."""
        shared = spanned = self.basis
        if self.lines is not None:
            # With many covariates no products fit, but y mostly follows one blend of them. The
            # columns that matter are likely to follow it too, so they lose its curves as well.
            shared = _extended(shared, _curves_of_blend(target, self.lines))
            spanned = _extended(shared, _curves_of_blend(target, self.basis))
            spanned = _extended(spanned, _products(self.lines))
        return replace(adjusted(target.factor, spanned, target.left_out), covariates=shared)


def span_covariates(categories: Sequence[Ints], numbers: Sequence[Floats]) -> Covariates:
    """The levels of `categories`, and a line and smooth curves in each of `numbers`."""
    lines, curves = [delta_factor(codes) for codes in categories], []
    for values in numbers:
        line = np.array([values])
        standardise(line, np.sqrt(len(values)), winsorise=False)
        lines.append(line)
        # The curves together use up at most a quarter of the rows' degrees of freedom.
        n_curves = max(len(values) // (4 * len(numbers)) - 1, 0)
        curves.append(_curves(line[0], robust=True)[:n_curves])
    basis = _orthonormal(_centred(lines + curves))
    if len(lines) == 1:
        return Covariates(basis, None)
    return Covariates(basis, _orthonormal(_centred(lines)) if curves else basis)


def _curves_of_blend(target: Target, rows: Floats) -> Floats:
    """Smooth functions of the combination of `rows` that best predicts some function of y.

    The factor's largest component would not do as that function: its bends blur the weights.
    """
    functions = _orthonormal(target.factor, share=_DETAIL)
    blend = np.linalg.svd(cross(functions, rows), full_matrices=False)[2][0] @ rows
    return _curves(blend, robust=False)[: len(blend) // 16]


def _products(lines: Floats) -> Floats:
    """The polynomials in `lines` from degree 2, whole degrees at a time while there is room."""
    n_rows = lines.shape[1]
    room = min(_PRODUCTS_PER_ROOT * np.sqrt(n_rows), _MAX_PRODUCTS, max(_MAX_CELLS // n_rows, 16))
    polynomials = latest = lines
    while 0 < len(latest) * len(lines) <= 4 * room:
        products = (latest[:, None] * lines).reshape(-1, n_rows) * np.float32(np.sqrt(n_rows))
        more = _extended(polynomials, products)
        if len(more) - len(lines) > room:
            break
        polynomials, latest = more, more[len(polynomials) :]
    return polynomials[len(lines) :]


def _extended(basis: Floats, rows: Floats) -> Floats:
    """`basis`, and orthonormal rows for what `rows`, of about unit length, add to its span."""
    if len(rows) == 0:
        return basis
    rows = _centred([rows])
    for _ in range(2):  # the second time removes what rounding left
        rows -= cross(rows, basis).astype(np.float32) @ basis
    return np.concatenate([basis, _orthonormal(rows, least=_NEW)])


def _curves(values: Floats, *, robust: bool) -> Floats:
    """The smooth functions of `values`, smoothest first."""
    factor = numeric_target(np.array([values], np.float64), 1.0, robust=robust).factor
    return _orthonormal(factor, share=_DETAIL) if len(factor) > 0 else factor


def _centred(parts: Sequence[Floats]) -> Floats:
    rows = np.concatenate(parts, dtype=np.float32)
    rows -= rows.mean(axis=1, dtype=np.float64, keepdims=True).astype(np.float32)
    return rows


def _orthonormal(rows: Floats, share: float = 1e-8, least: float = 0.0) -> Floats:
    """The principal components with a variance above `least`, and above `share` of the first's."""
    variances, directions = np.linalg.eigh(cross(rows, rows))
    kept = np.flatnonzero(variances > max(share * variances[-1], least))[::-1]
    weights = (directions[:, kept] / np.sqrt(variances[kept])).T
    components = np.empty((len(kept), rows.shape[1]), np.float32)
    for part in blocks(rows.shape[1], _BLOCK_ROWS):
        components[:, part] = weights @ rows[:, part]
    return components
