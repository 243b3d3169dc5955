"""The default scorer: linear least squares (LLSF; Yang and Chute, 1994) over keywords and the embedding."""

from collections.abc import Mapping

import numpy as np

from ir.categories.term_table import TermTable, build_term_key
from nlp.embedding import sharpen_vectors
from nlp.vectors import EMBEDDING_DIMENSIONS, FloatArray

# The first rows of a weight table: one per embedding dimension, and a bias that applies if the embedding is non-zero.
DENSE_TERMS = [*(f"#{dimension}" for dimension in range(EMBEDDING_DIMENSIONS)), "#"]
# Relative to the keywords. Only the embedding's weights transfer from labels in one language to other languages.
EMBEDDING_FEATURE_WEIGHT = 0.7


def build_dense_features(vectors: FloatArray) -> FloatArray:
    return np.concatenate(
        [EMBEDDING_FEATURE_WEIGHT * sharpen_vectors(vectors), vectors.any(axis=-1, keepdims=True)], axis=-1
    )


def compute_linear_scores(
    weights: TermTable, language: str, keywords: Mapping[str, float], vector: FloatArray
) -> FloatArray:
    """Scores each category: near 1 for the article's own, and near 0 for the others."""
    matched_weights, rows = weights.lookup_rows(
        {build_term_key(language, stem): weight for stem, weight in keywords.items()}
    )
    scores: FloatArray = matched_weights @ rows + build_dense_features(vector) @ weights.values[: len(DENSE_TERMS)]
    return scores
