"""The serial kernels, behind the methods of `Newton`."""

from collections.abc import Callable

import numpy as np

from riata.glm.blocks.dense import DenseBlock
from riata.glm.blocks.sparse import SparseBlock
from riata.glm.pools import Pool, RowPool
from riata.glm.sample import Sample
from riata.glm.solving.newton import Newton
from riata.glm.solving.points import Points
from riata.glm.solving.serial.by_columns import solve_by_columns
from riata.glm.solving.serial.by_rows import solve_by_rows
from riata.glm.solving.serial.factor import empty_factor
from riata.glm.solving.serial.jacobian import empty_jacobian
from riata.glm.solving.serial.loss import FAMILIES, data_of
from riata.runtime.arrays import Bools, Floats
from riata.runtime.threads import parallel_map
from riata.solvers.penalty import Penalty

# Beyond these sizes each pass waits for memory, and it pays to share it among several alphas.
_MOST_ROWS = 10_000
_MOST_CELLS = 1 << 20
# With so few rows, the factor costs as much as a pass, and that cannot be shared.
_FEW_ROWS = 1000
_MOST_FREE = 2000
# With more free columns a row than this, the ridge term is strong, and `by_rows` is the quicker.
_CROWDED = 1.25
# With more cells in the factor for each stored one, sweeps of coordinate descent are quicker.
_FACTOR_CELLS = 6
# A stretch of more alphas than this is solved as two halves, side by side.
_LONG = 24
_SHARED_CELLS = 100_000  # unless the pool is so small that a thread would hardly have woken
# The second half is reached by every so-manieth alpha of the first.
_STRIDE = 5


class Serial:
    predicts = True

    def __init__(
        self,
        sample: Sample,
        pool: Pool,
        penalty: Penalty,
        tolerance: float,
        fallback: Callable[[Points], Newton],
    ) -> None:
        """`fallback` gives the solver that goes on from points where the kernels give up."""
        assert isinstance(pool, RowPool)
        self._pool, self._penalty, self._fallback, block = pool, penalty, fallback, pool.block
        self._shift: Floats | None = None
        """What sparse columns still lack to be centred. The kernels leave that to the intercept."""
        if isinstance(block, DenseBlock):
            self._data = data_of(sample, block.values)
        else:
            assert isinstance(block, SparseBlock)
            self._data, self._shift = data_of(sample, block.matrix), block.shift
        self._tolerance, n_rows = tolerance, len(sample.rows)
        self._is_fold = n_rows < len(sample.problem.rows)  # then other folds have the threads
        self._crowd = int(_CROWDED * n_rows)

    @staticmethod
    def suits(sample: Sample, pool: Pool, penalty: Penalty) -> bool:
        if not (isinstance(pool, RowPool) and isinstance(pool.block, DenseBlock | SparseBlock)):
            return False
        is_plain = pool.n_outputs == 1 and not penalty.grouped
        most_cells = _MOST_CELLS * (4 if len(sample.rows) <= _FEW_ROWS else 1)
        fits = len(sample.rows) <= _MOST_ROWS and 0 < pool.n_stored <= most_cells
        return is_plain and fits and type(sample.problem.family) in FAMILIES

    def march(self, alphas: Floats, known: Points) -> Points:
        """Solve at falling alphas, going on from the last of the known solutions."""
        if len(alphas) > _LONG and self._pool.n_stored > _SHARED_CELLS and not self._is_fold:
            middle = len(alphas) * 4 // 7
            stones = alphas[:middle][::-_STRIDE][::-1]
            halves = alphas[:middle], np.concatenate([stones, alphas[middle:]])
            solved, second = parallel_map(lambda some: self._go_on(some, known), halves)
            if len(solved.alphas) == middle:
                solved = Points.join([solved, second.take(slice(len(stones), None))])
        else:
            solved = self._go_on(alphas, known)
        if len(rest := alphas[len(solved.alphas) :]) == 0:
            return solved
        known = Points.join([known, solved]).tip()
        solver = self if len(solved.alphas) > 0 else self._fallback(known)
        return Points.join([solved, solver.march(rest, known)])

    def polish(self, points: Points) -> Points:
        """Solve at each lane's alpha, from that lane."""
        solved = self._solve(points.take(np.arange(len(points.alphas))), None)
        if len(solved.alphas) == len(points.alphas):
            return solved
        rest = points.take(slice(len(solved.alphas), None))
        solver = self if len(solved.alphas) > 0 else self._fallback(rest)
        return Points.join([solved, solver.polish(rest)])

    def _go_on(self, alphas: Floats, known: Points) -> Points:
        return self._solve(known.last_at(alphas), known)

    def _is_inside(self, x: Floats) -> Bools:
        return (x > self._penalty.lower) & (x < self._penalty.upper)

    def _is_crowded(self, x: Floats) -> bool:
        n_free = np.count_nonzero(x * self._penalty.ridge * self._is_inside(x))
        return self._shift is None and int(n_free) > self._crowd

    def _solve(self, points: Points, known: Points | None) -> Points:
        """Overwrite the points with solutions, and return them up to the first that failed."""
        if self._is_crowded(points.coefs[0]) and points.alphas[-1] > 0:
            n_solved = self._by_rows(points, known)
        else:
            n_solved = self._by_columns(points, known is not None)
        points.converged[:] = True
        return points.take(slice(n_solved))

    def _by_columns(self, points: Points, go_on: bool) -> int:
        coefs, gradients = points.coefs, points.gradients
        affordable = int(np.sqrt(_FACTOR_CELLS * self._pool.n_stored)) + 100
        # Columns are free for a while on their way to a bound.
        n_held = np.count_nonzero(coefs[0] * ~self._is_inside(coefs[0]))
        most_free = int(
            min(coefs.shape[1], self._crowd * 5 // 4 + 16 + n_held, affordable, _MOST_FREE)
        )
        factor = empty_factor(len(self._data.y), coefs.shape[1], most_free)
        task = self._data, self._penalty, self._tolerance, points.alphas, go_on
        if self._shift is not None:
            coefs[:, -1] -= coefs @ self._shift
        n_solved = solve_by_columns(*task, coefs, points.losses, gradients, factor)
        if self._shift is not None:
            coefs[:, -1] += coefs @ self._shift
            gradients -= gradients[:, -1:] * self._shift
        return n_solved

    def _by_rows(self, points: Points, known: Points | None) -> int:
        task = self._data, self._penalty, self._tolerance, points.alphas, known is not None
        known = known or points
        jacobian = empty_jacobian(len(self._data.y), points.coefs.shape[1])
        n = solve_by_rows(*task, points.coefs, known.alphas, known.coefs[0], jacobian)
        if n > 0:
            points.losses[:n], points.gradients[:n] = self._pool.evaluate(points.coefs[:n])
        return n
