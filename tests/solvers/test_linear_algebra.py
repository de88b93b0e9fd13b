"""The hand-written products and factor updates, against NumPy, at sizes around every tile edge."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from riata.runtime import matmul, matvec
from riata.solvers import cholesky

lengths = st.integers(1, 70) | st.sampled_from([255, 256, 257, 513, 1100, 2100])
counts = st.integers(1, 60)
seeds = st.integers(0, 2**16)
precisions = st.sampled_from([(np.float64, 1e-11), (np.float32, 1e-3)])


def padded_copy(values):
    matrix = matmul.padded(*values.shape, values.dtype)
    matrix[:] = 0
    matrix[:, : values.shape[1]] = values
    return matrix


@settings(max_examples=60)
@given(counts, counts | st.just(140), lengths, precisions, seeds)
def test_multiply(n_rows, depth, length, precision, seed):
    (dtype, tolerance), rng = precision, np.random.default_rng(seed)
    A, B = rng.standard_normal((n_rows, depth), dtype), rng.standard_normal((depth, length), dtype)
    out, cut = np.full((n_rows, length), np.nan, dtype), min(256, length)
    for start, stop in (0, cut), (cut, length):
        matmul.multiply(A, padded_copy(B), start, stop, out)
    assert_allclose(out, A @ B, rtol=0, atol=tolerance)


@settings(max_examples=60)
@given(counts, counts, lengths, st.booleans(), seeds)
def test_inner_products(n_left, n_right, length, mirror, seed):
    rng = np.random.default_rng(seed)
    Z, weights = rng.standard_normal((40, length)), rng.random(length)
    left = rng.integers(40, size=n_left)
    right = left if mirror else rng.integers(40, size=n_right)
    result = matmul.inner_products(Z, left, weights, padded_copy(Z), right, (0, length), mirror)
    assert_allclose(result, (Z[left] * weights) @ Z[right].T, rtol=0, atol=1e-10)


@settings(max_examples=40)
@given(lengths, st.integers(1, 70), seeds)
def test_gram(n_rows, n_columns, seed):
    T = np.random.default_rng(seed).standard_normal((n_rows, n_columns))

    def fill(part, tile):
        tile[:, :n_columns] = T[part]

    assert_allclose(matmul.gram(n_rows, n_columns, fill), T.T @ T, rtol=0, atol=1e-10)


@settings(max_examples=60)
@given(st.integers(2, 45), st.data())
def test_a_factor_follows_its_matrix(size, data):
    rng = np.random.default_rng(size)
    Z = rng.standard_normal((size, 2 * size))
    matrix, factor = Z @ Z.T, np.full((size, size), np.nan)
    for i in range(size):
        factor[i, :i] = matrix[i, :i]
        assert cholesky.append(factor, i, matrix[i, i], 1e-12)
    position = data.draw(st.integers(0, size - 1))
    cholesky.remove(factor, size, position)
    rest = np.delete(np.delete(matrix, position, 0), position, 1)
    assert_allclose(np.tril(factor[:-1, :-1]), np.linalg.cholesky(rest), atol=1e-11)

    vector = rng.standard_normal(size - 1)
    vector[: data.draw(st.integers(0, size - 1))] = 0
    solution = vector.copy()
    cholesky.solve_lower(factor, size - 1, solution)
    cholesky.solve_upper(factor, size - 1, solution)
    assert_allclose(rest @ solution, vector, atol=1e-10)


@settings(max_examples=60)
@given(st.integers(0, 40), st.integers(1, 40))
def test_a_factor_grows_by_many_rows(size, count):
    Z = np.random.default_rng(size).standard_normal((size + count, 2 * (size + count)))
    matrix = Z @ Z.T
    factor = np.where(np.tri(len(Z)) > 0, matrix, np.nan)
    cholesky.extend(factor, 0, size, 0.0)
    cholesky.extend(factor, size, count, 0.0)
    assert_allclose(np.tril(factor), np.linalg.cholesky(matrix), atol=1e-11)


@settings(max_examples=40)
@given(st.integers(0, 30), st.integers(1, 9), seeds)
def test_products_with_one_vector(count, n_vectors, seed):
    rng = np.random.default_rng(seed)
    Z, rows = rng.standard_normal((30, n_vectors * matvec.WIDTH)), rng.permutation(30)[:count]
    vector, products = rng.standard_normal(Z.shape[1]), np.zeros(30)
    matvec.dot_rows(padded_copy(Z), rows, vector, products)
    assert_allclose(products, np.isin(range(30), rows) * (Z @ vector), atol=1e-11)
    expected = vector + products[rows] @ Z[rows]
    matvec.add_rows(padded_copy(Z), rows, products, vector)
    assert_allclose(vector, expected, atol=1e-10)
