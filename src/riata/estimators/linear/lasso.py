"""The Lasso, elastic net and ridge as scikit-learn estimators."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from riata.estimators.inputs.validation import read_floats, warn_of_column_vector
from riata.estimators.inputs.variables import in_days, read_codes, read_variables
from riata.estimators.linear.model import LinearModel
from riata.estimators.linear.targets import Response, read_family, read_response
from riata.glm.choosing.concordance import concordance
from riata.glm.families import Binomial, Cox, Family, Gamma, Gaussian, Multinomial, Poisson
from riata.glm.survival import Baseline
from riata.runtime.arrays import Floats, Ints


def _is_cox(model: "Lasso") -> bool:
    return getattr(model.family, "name", model.family) == "cox"


class Lasso(RegressorMixin, LinearModel):
    """Lasso, elastic net or ridge for numbers, counts or survival times, with alpha tuned.

    Parameters
    ----------
    alpha : float, "1se", "min", "aic", "bic" or "ebic"
        The penalty (glmnet's lambda), or the rule that chooses it. "min" has the best
        cross-validated score, and "1se" is the largest within one standard error of that.
    l1_ratio : float
        1 is the Lasso and 0 is ridge (glmnet's alpha).
    family : "gaussian", "poisson", "gamma", "cox" or a Family
        A Gaussian y may have several columns. A Cox y is (time, event) or (start, stop, event).
    alphas : int or array
        The length of the grid, or the grid.
    cv : int, splitter or list of splits
        A number gives shuffled folds, stratified by class or event.
    penalty_factor : array, optional
        One per column. 0 keeps a column unpenalised, and infinity leaves it out.
    scoring : "deviance", "mse", "mae", "misclassification", "auc" or "c-index"
        What cross-validation measures. "misclassification" is for classes, "auc" for two of them,
        and "c-index" for the Cox model.
    feature_groups : array, optional
        A label per column. Columns with one label enter together (the group Lasso).
    bounds : (lower, upper), optional
        Limits on the coefficients in original units: numbers, or one per column.
    fit_intercept : bool
        Without an intercept, columns are scaled but not centred.
    standardize : bool
        Penalise each coefficient times its column's standard deviation, so units do not matter.
    max_features : int, optional
        The path ends before the first model with more features.
    n_features_to_select : int or "auto"
        Take the model with this many features, without cross-validation. "auto" leaves it to alpha.
    relax : bool, float or list
        Mix each model with the unpenalised fit on its features. A mix of 0 is that fit alone;
        True lets cross-validation choose among 0, 0.25, 0.5, 0.75 and 1.
    alpha_min_ratio : float, optional
        The last alpha of the grid over the first. By default 1e-4, or 1e-2 with fewer rows than
        columns, and the grid goes on for as long as the score improves.
    n_jobs : int
        Threads to use; -1 is all cores. The result does not depend on it.
    random_state : int
        Seeds the folds.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        In original units. Several outputs have a row each. A category has an entry for each level.
    coef_names_, coef_features_ : list of str, ndarray
        For each entry of `coef_`, its name and its column of X.
    alpha_, mix_ : float
        Those of the chosen model.
    alpha_min_, alpha_1se_ : float or None
        The alphas of the rules "min" and "1se". None without cross-validation.
    cv_results_ : dict or None
        The arrays "alpha", "mean", "se" and "n_features". None without cross-validation.
    path_ : Path
        Its `coef_at` and `predict` solve at any alpha. Off its grid, only while you keep X.
    indices_ : ndarray
        The selected columns, by falling score.
    scores_ : ndarray
        The standard deviation of what each column adds to the linear predictor.
    deviance_ratio_, rmse_, r2_ : float
        On the training rows. The last two are None unless the family is Gaussian.
    family_, task_ : str
        The family's name, and "regression", "classification" or "survival".
    notes_ : list of str
        What the fit decided or noticed.
    """

    def __init__(
        self,
        alpha: float | str = "1se",
        l1_ratio: float = 1.0,
        family: Any = "gaussian",
        alphas: Any = 100,
        cv: Any = 10,
        penalty_factor: Any = None,
        *,
        scoring: str = "deviance",
        feature_groups: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        max_features: int | None = None,
        n_features_to_select: int | str = "auto",
        relax: Any = False,
        alpha_min_ratio: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def _read_family(self) -> Family:
        family = read_family(self.family)
        if isinstance(family, Binomial | Multinomial):
            name = type(self).__name__
            raise ValueError(f"The {family.name} family is for classes: use {name}Classifier.")
        return family

    def _keep_response(self, response: Response, y: Any, eta: Floats) -> None:
        self.task_ = "survival" if isinstance(response.family, Cox) else "regression"
        if len(eta) == 1:
            self.coef_, self.intercept_ = self.coef_[0], float(self.intercept_[0])
        if isinstance(response.family, Cox):
            counted = response.weights > 0
            strata = None if response.strata is None else response.strata[counted]
            rows = response.family.bind(response.y[:, counted], response.weights[counted], strata)
            self._baseline = Baseline(*rows.baseline_hazard(eta[0]))
            self._stratum_names = response.stratum_names

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The expected response; for the Cox model, the relative risk."""
        eta = self._eta(X, offset)
        return self._family.mean(eta[0] if len(eta) == 1 else eta.T)

    def predict_linear(self, X: Any, offset: Any = None) -> Floats:
        """The linear predictor."""
        eta = self._eta(X, offset)
        return eta[0] if len(eta) == 1 else eta.T

    @available_if(_is_cox)
    def predict_survival(
        self, X: Any, times: Any = None, offset: Any = None, strata: Any = None
    ) -> tuple[Floats, Floats]:
        """The times, and each row's chance of surviving past them, as (n_rows, n_times).

        By default the times are those of the training events.
        """
        eta = self._eta(X, offset)[0]
        codes: Ints = np.zeros(len(eta), np.int64)
        if (strata is None) != (self._stratum_names is None):
            raise ValueError("Pass strata= here if, and only if, the model was fitted with it.")
        if self._stratum_names is not None:
            known = {name: code for code, name in enumerate(self._stratum_names.tolist())}
            codes, names = read_codes(strata, "strata", len(eta))
            if unseen := [name for name in names.tolist() if name not in known]:
                raise ValueError(f"The stratum {unseen[0]!r} was not seen in fitting.")
            codes = np.array([known[name] for name in names.tolist()])[codes]
        times = np.unique(self._baseline.times) if times is None else np.ravel(times)
        times = read_floats("times", in_days(times))
        if np.isnan(times).any():
            raise ValueError("There is a missing value (NaN) in times.")
        return times, self._baseline.survival(eta, codes, times)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R2 of the predictions; for the Cox model, the C-index."""
        if not _is_cox(self):
            return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))
        eta = self._eta(X, offset)
        given = read_response(self._family, read_variables(y, "y", eta.shape[1]), sample_weight)
        return float(concordance(given.y, given.weights, eta)[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        name = getattr(self.family, "name", self.family)
        tags.target_tags.multi_output = name in ("gaussian", "cox")
        tags.target_tags.positive_only = name in ("poisson", "gamma")
        return tags


class LassoClassifier(ClassifierMixin, LinearModel):
    """Penalised logistic regression, for two classes or more.

    All other parameters and attributes are those of `Lasso`.

    Parameters
    ----------
    family : "auto", "binomial", "multinomial" or a Family
        "auto" goes by the number of classes. A `Family` of your own is for two classes.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    coef_, intercept_ : ndarray
        One row for two classes, which models the second, and otherwise a row for each class.
    """

    def __init__(
        self,
        alpha: float | str = "1se",
        l1_ratio: float = 1.0,
        family: Any = "auto",
        alphas: Any = 100,
        cv: Any = 10,
        penalty_factor: Any = None,
        *,
        scoring: str = "deviance",
        feature_groups: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        max_features: int | None = None,
        n_features_to_select: int | str = "auto",
        relax: Any = False,
        alpha_min_ratio: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def _read_family(self) -> Family | None:
        if self.family == "auto":
            return None
        family = read_family(self.family)
        if isinstance(family, Gaussian | Poisson | Gamma | Cox):
            name = type(self).__name__.removesuffix("Classifier")
            raise ValueError(f"The {family.name} family is not for classes: use {name}.")
        return family

    def _keep_response(self, response: Response, y: Any, eta: Floats) -> None:
        assert response.classes is not None
        self.task_ = "classification"
        given = np.asarray(y)
        warn_of_column_vector(given)
        # Each class's label is taken from one of its rows, so that it keeps its type.
        self.classes_ = given.ravel()[response.memberships.argmax(axis=1)]

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log odds of the second of two classes; for more, each class's linear predictor."""
        eta = self._eta(X, offset)
        return eta[0] if len(eta) == 1 else eta[1] - eta[0] if len(eta) == 2 else eta.T

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """The probability of each of `classes_`."""
        eta = self._eta(X, offset)
        chances = self._family.mean(eta).T
        return np.c_[1 - chances, chances] if len(eta) == 1 else chances

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The most probable class."""
        chances = self.predict_proba(X, offset)
        return self.classes_[chances.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))
