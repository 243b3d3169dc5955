"""Fits a small network over subword vectors, so that the sum of a text's outputs matches a teacher's embedding."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nlp.vectors import FloatArray

HIDDEN_SIZE = 768
EPOCH_COUNT = 8
BATCH_SIZE = 512
LEARNING_RATE = 0.003
# The texts are English. Input noise makes the network generalise to a row's neighbours, which are its translations.
NOISE_STD = 0.6


class RowNetwork(NamedTuple):
    """A linear map plus one hidden layer."""

    linear_weights: FloatArray
    hidden_weights: FloatArray
    output_weights: FloatArray

    def apply(self, rows: FloatArray) -> FloatArray:
        return rows @ self.linear_weights + np.maximum(rows @ self.hidden_weights, 0) @ self.output_weights


def fit_row_network(rows: FloatArray, text_matrix: sparse.csr_array, targets: FloatArray) -> RowNetwork:
    """Initialises with a ridge regression, and then trains with Adam. `text_matrix` has each text's row weights."""
    rng = np.random.default_rng(0)
    text_matrix = (text_matrix / sparse.linalg.norm(text_matrix, axis=1).clip(1e-9)[:, None]).tocsr().astype(np.float32)
    sums, input_size = text_matrix @ rows, rows.shape[1]
    linear_weights = np.linalg.solve(sums.T @ sums + 100 * np.eye(input_size, dtype=np.float32), sums.T @ targets)
    network = RowNetwork(
        linear_weights / linear_weights.std() / input_size**0.5,
        rng.standard_normal((input_size, HIDDEN_SIZE), np.float32) / input_size**0.5,
        np.zeros((HIDDEN_SIZE, targets.shape[1]), np.float32),
    )
    first_moments, second_moments = ([np.zeros_like(weights) for weights in network] for _ in range(2))
    permutations = (rng.permutation(len(targets)) for _ in range(EPOCH_COUNT))
    batches = [
        batch for permutation in permutations for batch in np.array_split(permutation, len(permutation) // BATCH_SIZE)
    ]
    for step, batch in enumerate(batches, 1):
        row_indices = np.unique(text_matrix[batch].indices)
        noisy_rows = rows[row_indices] + NOISE_STD * rng.standard_normal((len(row_indices), input_size), np.float32)
        gradients = _compute_gradients(network, noisy_rows, text_matrix[batch][:, row_indices], targets[batch])
        learning_rate = LEARNING_RATE * (1 - step / len(batches)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for weights, gradient, first_moment, second_moment in zip(
            network, gradients, first_moments, second_moments, strict=True
        ):
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += 0.01 * (gradient * gradient - second_moment)
            weights -= learning_rate * first_moment / (np.sqrt(second_moment) + 1e-8)
    return network


def _compute_gradients(
    network: RowNetwork, rows: FloatArray, text_matrix: sparse.csr_array, targets: FloatArray
) -> RowNetwork:
    """Returns the gradients of the negative cosine between each text's summed output and its target."""
    hidden = np.maximum(rows @ network.hidden_weights, 0)
    sums, hidden_sums = text_matrix @ rows, text_matrix @ hidden
    outputs = sums @ network.linear_weights + hidden_sums @ network.output_weights
    norms = np.linalg.norm(outputs, axis=1, keepdims=True).clip(1e-9)
    outputs /= norms
    errors = ((outputs * targets).sum(axis=1, keepdims=True) * outputs - targets) / norms
    hidden_errors = (text_matrix.T @ (errors @ network.output_weights.T)) * (hidden > 0)
    return RowNetwork(sums.T @ errors, rows.T @ hidden_errors, hidden_sums.T @ errors)
