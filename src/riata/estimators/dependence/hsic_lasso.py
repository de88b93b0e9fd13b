"""HSIC Lasso as a scikit-learn selector."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import check_is_fitted

from riata.dependence.kernels.categories import max_levels
from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.target import Target
from riata.dependence.lasso.neighbors import Neighbors, search_neighbors
from riata.dependence.lasso.path import Solution, solve_path
from riata.dependence.relevance.survey import survey_columns
from riata.dependence.significance.marginal import Significance
from riata.dependence.significance.stopping import NEGLIGIBLE, find_stop
from riata.estimators.dependence.base import MIN_ROWS, DependenceSelector, check_classes
from riata.estimators.dependence.hsic_inputs import (
    check_width,
    read_covariates,
    read_subjects,
    target_kernel,
)
from riata.estimators.inputs.frames import UNSEEN
from riata.estimators.inputs.validation import (
    check_choice,
    check_count,
    check_flag,
    check_rows,
    find_column,
    profile_features,
)
from riata.estimators.inputs.variables import Variable
from riata.runtime.arrays import Floats, Matrix
from riata.runtime.threads import parallel


class HSICLasso(DependenceSelector):
    """Select the features that a target depends on, linearly or not, without redundant ones.

    Parameters
    ----------
    n_features_to_select : int or "auto"
        The path stops where one more feature would enter. "auto" stops it at the level that the
        best of all the columns could reach by chance, and may select nothing.
    task : {"auto", "regression", "classification"}
        "auto" decides from the target and says so in `notes_`.
    robust : bool
        Clip far outliers in X and take normal scores of a numeric target. False solves
        pyHSICLasso's exact problem.
    device : {"auto", "cpu"}
        Both are the CPU: this version of riata runs on nothing else.
    width, output_width : float
        The widths of the Gaussian kernels on a feature and on the target, in standard deviations.
    output_kernel : {"auto", "gaussian", "delta"}
        "auto" is Gaussian for regression and delta for classification.
    n_jobs : int
        Threads to use; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    indices_ : ndarray
        The selected columns, by falling coefficient.
    scores_ : ndarray
        Each column's coefficient at the end of the path; 0 if it is not selected.
    relevance_ : ndarray
        Each column's normalised HSIC with the target, from 0 to 1.
    p_values_, q_values_ : ndarray
        Each column's test of independence from the target, with no other feature considered, and
        its Benjamini-Hochberg adjustment.
    nearest_ : ndarray
        Of the columns that are not selected, the five with the smallest p-values.
    path_ : HSICPath
        The knots `alphas`, and sparse `coef` with a row for each.
    task_ : str
        The task that was taken.
    classes_ : ndarray
        The labels, if the target is one column of classes.
    notes_ : list of str
        What the fit decided or noticed.
    """

    _streams = True

    def __init__(
        self,
        n_features_to_select: int | str = "auto",
        task: str = "auto",
        robust: bool = True,
        device: str = "auto",
        *,
        width: float = 1.0,
        output_kernel: str = "auto",
        output_width: float = 1.0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.task = task
        self.robust = robust
        self.device = device
        self.width = width
        self.output_kernel = output_kernel
        self.output_width = output_width
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, covariates: Any = None, groups: Any = None) -> "HSICLasso":
        """Select columns of `X` for `y`, which has one column or several.

        What `covariates` (numbers or categories, one column or several) explain is removed from
        the target and from every feature. Rows with one label in `groups` are repeats of one
        subject, which the p-values and "auto" then allow for.
        """
        self._check_options()
        X, names = self._start_fit(X, y, min_rows=MIN_ROWS, covariates=covariates, groups=groups)
        with parallel(self.n_jobs):
            profile = profile_features(X, names)
            outputs = self._read_outputs(y, X.shape[0])
            target = self._read_target(outputs, covariates, X.shape[0])
            subjects = read_subjects(groups, X.shape[0], self.notes_)
            kernels = self._kernels(X)
            duplicate_of = kernels.duplicates(profile)
            eligible = ~profile.constant & (duplicate_of < 0)
            survey = survey_columns(kernels, target)
            self._significance = Significance(kernels, target, survey, subjects)
            stop = find_stop(self._significance, survey, eligible) if self._automatic else None
            candidates, end = (stop.candidates, stop.alpha) if stop else (eligible, 0.0)
            solve = partial(solve_path, kernels, target, survey, profile, candidates)
            solution, scores = self._select(solve, end)
        path, self.relevance_, neighbors = solution
        self._neighbors = neighbors.close
        self.path_ = replace(path, feature_names=names)
        self._set_selection(scores, profile.constant, duplicate_of)
        self._note_mixed_columns(profile, max_levels(profile.n_rows))
        self._explain(self._fitted(X, profile.n_gaps, outputs, subjects), neighbors)
        if stop is None:
            self._note_shortfall(int(eligible.sum()))
        elif stop.at_chance:
            self._note_automatic(int(eligible.sum()))
        else:
            reason = f"no other column adds {NEGLIGIBLE:.0%} of the best one's relevance"
            self._note_automatic(int(eligible.sum()), reason)
        return self

    def neighbors(self, feature: int | str, n_neighbors: int = 5, X: Any = None) -> Any:
        """The columns most like `feature`, an index or a name: those that could stand in for it.

        Returns a dataframe of `feature`, `index` and `similarity` (the normalised HSIC of the two
        columns), most similar first.

        The fit stores up to six neighbours of each selected feature, with a similarity of 0.1 or
        more, measured on at most 1024 rows. Pass `X` to search all its columns over all its rows
        instead, for any feature.
        """
        check_is_fitted(self)
        check_count("n_neighbors", n_neighbors)
        names = self._feature_names()
        column = find_column(feature, names)
        if X is not None:
            columns, similarity = self._search_neighbors(X, column)
        elif self.scores_[column] > 0:
            columns, similarity = self._neighbors[column]
        else:
            raise ValueError(
                f"The fit stores the neighbours of selected features only, and {feature!r} is not "
                "one. Pass X to search for them."
            )
        table = {
            "feature": np.array(names, str)[columns[:n_neighbors]],
            "index": columns[:n_neighbors].copy(),
            "similarity": similarity[:n_neighbors].copy(),
        }
        return nw.from_dict(table, backend=self._frame_library).to_native()

    def _search_neighbors(self, X: Any, column: int) -> Neighbors:
        matrix, names = self._read_new_rows(X)
        check_rows(matrix.shape[0], MIN_ROWS)
        if (coded := self._schema.n_levels > 0).any():  # unseen levels count as one more
            matrix[:, coded] -= UNSEEN
        with parallel(self.n_jobs):
            if profile_features(matrix, names).constant[column]:
                return np.empty(0, np.int64), np.empty(0)
            return search_neighbors(self._kernels(matrix), column)

    def _kernels(self, X: Matrix) -> FeatureKernels:
        options = float(self.width), bool(self.robust), self._whitening()
        return FeatureKernels(X, *options, n_levels=self._schema.n_levels)

    def _whitening(self) -> float:
        return 0.0

    def _select(self, solve: Callable[..., Solution], end: float) -> tuple[Solution, Floats]:
        """The solution and each column's score. `solve` takes `solve_path`'s last arguments."""
        solution = solve(self._most_features, self._most_features * self._explains, end)
        return solution, solution.path.last_coef

    def _check_options(self) -> None:
        super()._check_options()
        check_flag("robust", self.robust)
        if not isinstance(self.device, str) or self.device not in ("auto", "cpu"):
            raise ValueError(
                "This version of riata runs on the CPU only, so device must be 'auto' or 'cpu'; "
                f"got {self.device!r}."
            )
        check_width("width", self.width)
        check_choice("output_kernel", self.output_kernel, ("auto", "gaussian", "delta"))
        check_width("output_width", self.output_width)

    def _read_target(self, outputs: list[Variable], covariates: Any, n_rows: int) -> Target:
        kind = self.output_kernel
        if kind == "auto":
            kind = "delta" if self.task_ == "classification" else "gaussian"
        elif kind == "delta" and self.task_ == "regression":
            check_classes(outputs, "Use output_kernel='gaussian'.")
        robust = bool(self.robust) and self.task_ == "regression"
        explained = read_covariates(covariates, n_rows, self.notes_)
        target = target_kernel(outputs, kind, float(self.output_width), robust)
        if explained is not None:
            target = explained.removed_from(target)
        if len(target.factor) == 0:
            raise ValueError("The covariates determine y, so nothing is left for X to explain.")
        if target.cut_short:
            self.notes_.append(
                f"The kernel of y was cut to {len(target.factor)} components, which leave out "
                f"{target.left_out:.2%} of its trace."
            )
        return target
