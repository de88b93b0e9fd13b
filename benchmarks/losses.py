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
    risk = np.exp(eta)
    times, moment = np.unique(y[:, 0], return_inverse=True)
    at_risk = np.cumsum(np.bincount(moment, risk)[::-1])[::-1]
    dying = np.bincount(moment, risk * event)
    deaths = np.sort(moment[event > 0])
    gone = (np.arange(len(deaths)) - np.searchsorted(deaths, deaths)) / np.bincount(deaths)[deaths]
    denominator = at_risk[deaths] - gone * dying[deaths]
    hazard = np.cumsum(np.bincount(deaths, 1 / denominator, len(times)))
    spared = np.bincount(deaths, gone / denominator, len(times))
    residual = event - risk * (hazard[moment] - event * spared[moment])
    return np.log(denominator).sum() - event @ eta, residual[:, None]


BY_FAMILY = {
    "gaussian": gaussian,
    "mgaussian": gaussian,
    "binomial": binomial,
    "multinomial": multinomial,
    "poisson": poisson,
    "gamma": gamma,
    "cox": cox,
}
