"""Each family's summed loss and residual (minus the gradient in eta), written without riata.

eta has a row for each row of y and a column for each output. Losses are half deviances, so that a
relative gap between two objectives means the same in every family; Cox's is minus the log partial
likelihood.
"""

import numpy as np
from scipy import special


def one_hot(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.unique(labels)).astype(float)


def gaussian(y, eta):
    residual = y.reshape(eta.shape) - eta
    return np.sum(residual**2) / 2, residual


def binomial(y, eta):
    y = y[:, None]
    return np.sum(np.logaddexp(0, eta) - y * eta), y - special.expit(eta)


def multinomial(y, eta):
    y, log_probability = one_hot(y), special.log_softmax(eta, axis=1)
    return -np.sum(y * log_probability), y - np.exp(log_probability)


def poisson(y, eta):
    y, mean = y[:, None], np.exp(eta)
    return np.sum(special.kl_div(y, mean)), y - mean


def gamma(y, eta):
    ratio = y[:, None] * np.exp(-eta)
    return np.sum(ratio - 1 - np.log(ratio)), ratio - 1


def cox(y, eta):
    """Efron's rule: the k-th of d tied deaths sees k/d of their risk gone."""
    event, eta = y[:, 1], eta.ravel()
    times, moment = np.unique(y[:, 0], return_inverse=True)
    log_at_risk = np.full(len(times), -np.inf)
    np.logaddexp.at(log_at_risk, moment, eta)
    log_at_risk = np.logaddexp.accumulate(log_at_risk[::-1])[::-1]
    risk = np.exp(eta - log_at_risk[moment])  # as a share, since the predictors may span thousands
    dying = np.bincount(moment, risk * event)
    deaths = np.sort(moment[event > 0])
    gone = (np.arange(len(deaths)) - np.searchsorted(deaths, deaths)) / np.bincount(deaths)[deaths]
    left = 1 - gone * dying[deaths]
    with np.errstate(divide="ignore"):
        log_steps = np.log(np.bincount(deaths, 1 / left, len(times))) - log_at_risk
    expected = np.exp(eta + np.logaddexp.accumulate(log_steps)[moment])
    spared = np.bincount(deaths, gone / left, len(times))
    residual = event - expected + risk * event * spared[moment]
    return np.sum(np.log(left) + log_at_risk[deaths]) - event @ eta, residual[:, None]


BY_FAMILY = {
    "gaussian": gaussian,
    "mgaussian": gaussian,
    "binomial": binomial,
    "multinomial": multinomial,
    "poisson": poisson,
    "gamma": gamma,
    "cox": cox,
}
