"""Problems with a known answer. Each takes a generator, and returns X, y and the true columns."""

from functools import partial

import numpy as np

import riata


def paper(make, n, rng):
    return make(n, random_state=rng)


def friedman(n, rng):
    X = rng.random((n, 500))
    a, b, c, d, e = X[:, :5].T
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return X, y + rng.standard_normal(len(X)), np.arange(5)


def sign_of_product(rng):
    X = rng.standard_normal((200, 1000))
    return X, np.sign(X[:, 0] * X[:, 1]), np.arange(2)


def octants(rng):
    """Eight classes, from the signs of three blurred columns."""
    X = rng.standard_normal((300, 300))
    return X, (X[:, :3] + 0.2 * rng.standard_normal((300, 3)) > 0) @ [1, 2, 4], np.arange(3)


def rare_class(rng):
    X = rng.standard_normal((500, 300))
    return X, X[:, 0] + X[:, 1] + 0.3 * rng.standard_normal(500) > 2.2, np.arange(2)


def uneven_noise(rng):
    """One column sets the mean, another the spread, and half of the rest are rarely 1."""
    X = np.hstack([rng.standard_normal((300, 150)), rng.random((300, 150)) < 0.03])
    return X, 2 * X[:, 0] + np.exp(X[:, 1]) * rng.standard_normal(300), np.arange(2)


def many_lines(rng):
    X = rng.standard_normal((150, 500))
    return X, X[:, :20].sum(axis=1) + 2 * rng.standard_normal(150), np.arange(20)


def decoys(rng):
    """Blocks of ten columns have a correlation of 0.75. Two true columns share a block."""
    shared = np.repeat(rng.standard_normal((160, 30)), 10, axis=1)
    X = np.sqrt(0.75) * shared + 0.5 * rng.standard_normal((160, 300))
    true = np.array([0, 1, 10, 20, 30])
    a, b, c, d, e = X[:, true].T
    y = 1.2 * a + 1.5 * np.sin(1.5 * b) + 0.8 * c**2 + 2 * (d > 0.3) - np.tanh(d) * e - 0.5 * e
    return X, y + rng.standard_normal(len(X)), true


def skewed(rng):
    """Gamma, Pareto and mostly-zero columns, and noise with heavy tails."""
    shape = 140, 100
    zeros = rng.exponential(size=shape) * (rng.random(shape) < 0.4)
    X = np.hstack([rng.gamma(0.7, size=shape), rng.pareto(2.5, shape), zeros])
    true = np.array([0, 1, 100, 200, 201])
    a, b, c, d, e = X[:, true].T
    y = 2 * np.sqrt(a) + 3 * np.exp(-2 * b) + 2 * np.log1p(c) + 1.5 * (d > 0) - np.minimum(e, 2)
    return X, y + 0.6 * rng.laplace(size=len(X)), true


def three_classes(rng):
    """The largest class is about three times the smallest."""
    X = rng.standard_normal((240, 300))
    a, b, c, d, e = X[:, :5].T
    odds = [1.5 + 2 * a - 1.5 * b, 3 * np.cos(1.4 * c) - 1 + 1.5 * b, 2.5 * d * (e + 0.5) - 1]
    return X, np.argmax(odds + rng.gumbel(size=(3, len(X))), axis=0), np.arange(5)


TUNED = {
    "Data1, 100 x 256": partial(paper, riata.make_data1, 100),
    "Data2, 100 x 1000": partial(paper, riata.make_data2, 100),
    "Data1, 60 x 256": partial(paper, riata.make_data1, 60),
    "Data2, 60 x 1000": partial(paper, riata.make_data2, 60),
    "Friedman #1, 100 x 500": partial(friedman, 100),
    "sign(x0 x1), 200 x 1000": sign_of_product,
}
"""KernelStepwise's constants were set on these, with seeds under `FIRST_SEED`."""
EASY = {
    "Data1, 200 x 256": partial(paper, riata.make_data1, 200),
    "Data2, 200 x 1000": partial(paper, riata.make_data2, 200),
    "Friedman #1, 200 x 500": partial(friedman, 200),
    "sign(x0 x1), 200 x 1000": sign_of_product,
    "eight classes, 300 x 300": octants,
    "a class of 6%, 500 x 300": rare_class,
    "uneven noise, 300 x 300": uneven_noise,
}
"""For the stopping rule, which was also set on these."""
HELD_OUT = {
    "correlated decoys, 160 x 300": decoys,
    "skewed columns, 140 x 300": skewed,
    "three classes, 240 x 300": three_classes,
}
"""Never tune on these: whoever does must replace them."""
SHAPES = {
    "20 straight lines, 150 x 500": many_lines,
    "4 curves (Data1), 150 x 256": partial(paper, riata.make_data1, 150),
    "a product and a curve (Data2), 150 x 1000": partial(paper, riata.make_data2, 150),
    "a pair only (sign), 200 x 1000": sign_of_product,
}
"""To show what each kind of method cannot see."""
FIRST_SEED = 50_000


def shuffled(make, seed):
    """A problem with its columns in random order, so that no tie favours the true ones."""
    rng = np.random.default_rng(seed)
    X, y, true = make(rng)
    order = rng.permutation(X.shape[1])
    return X[:, order], y, np.flatnonzero(np.isin(order, true))
