"""Textbook float64 versions to test against."""

import numpy as np
from scipy.special import logsumexp


def cosine_cost(x, y):
    x, y = (v.astype(float) / np.linalg.norm(v.astype(float), axis=1, keepdims=True) for v in (x, y))
    return 1 - x @ y.T


def reference_assignment(x, y, eps, a=None, b=None):
    a, b = (np.full(len(v), 1 / len(v)) if w is None else w / w.sum() for v, w in ((x, a), (y, b)))
    scores, log_columns = -cosine_cost(x, y) / eps, np.zeros(len(y))
    for _ in range(100_000):
        log_rows = -logsumexp(scores + log_columns, axis=1, b=b, keepdims=True)
        matrix = b * np.exp(scores + log_rows + log_columns)
        if np.abs(a @ matrix - b).sum() < 1e-7:
            return matrix
        log_columns = -logsumexp(scores + log_rows, axis=0, b=a[:, None])
    raise AssertionError("the reference did not converge")


def column_error(matrix):
    matrix = np.asarray(matrix, float)
    return np.abs(matrix.sum(0) * matrix.shape[1] / len(matrix) - 1).mean()
