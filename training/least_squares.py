"""Ridge regression over a sparse matrix."""

from array import array
from collections.abc import Iterable, Mapping

import numpy as np

from ir.categories.term_table import build_term_key
from nlp.vectors import FloatArray

MAX_ITERATIONS = 30


class SparseTermMatrix:
    """A sparse matrix in coordinate format, with a row for each article and a column for each term."""

    def __init__(self, articles: Iterable[tuple[str, Mapping[str, float]]]) -> None:
        self.row_count = 0
        self.terms: dict[str, int] = {}
        rows, columns, values = array("q"), array("q"), array("f")
        for row, (language, keywords) in enumerate(articles):
            rows.extend([row] * len(keywords))
            columns.extend(self.terms.setdefault(build_term_key(language, stem), len(self.terms)) for stem in keywords)
            values.extend(keywords.values())
            self.row_count += 1
        self.rows, self.columns, self.values = np.asarray(rows), np.asarray(columns), np.asarray(values)

    def multiply_vector(self, weights: FloatArray) -> FloatArray:
        """Returns each article's score under one category's `weights`."""
        return np.bincount(self.rows, self.values * weights[self.columns], self.row_count).astype(np.float32)

    def multiply_transposed(self, row_values: FloatArray) -> FloatArray:
        return np.bincount(self.columns, self.values * row_values[self.rows], len(self.terms)).astype(np.float32)


def fit_ridge_regression(
    features: SparseTermMatrix, targets: FloatArray, sample_weights: FloatArray, penalty: float
) -> FloatArray:
    """Fits a column of weights to each column of `targets` by conjugate gradients, in linear time and memory.

    It minimises the sum of `sample_weights` × error², plus `penalty` × the sum of the squared weights.
    """
    solutions = []
    for target in targets.T:
        residual = features.multiply_transposed(sample_weights * target)
        weights, direction, squared_norm = np.zeros_like(residual), residual.copy(), residual @ residual
        for _ in range(MAX_ITERATIONS):
            if squared_norm < 1e-8:
                break
            matrix_product = (
                features.multiply_transposed(sample_weights * features.multiply_vector(direction)) + penalty * direction
            )
            step_size = squared_norm / (direction @ matrix_product)
            weights += step_size * direction
            residual -= step_size * matrix_product
            squared_norm, previous_squared_norm = residual @ residual, squared_norm
            direction *= squared_norm / previous_squared_norm
            direction += residual
        solutions.append(weights)
    return np.array(solutions, np.float32).T
