"""Stores articles as matrices, so that many readers' profiles can be scored against them quickly."""

from array import array
from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from nlp.vectors import FloatArray, normalise_vectors

IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]

# Pseudo-count that shrinks the mean vector toward zero: the mean of a few articles is not typical of news in general.
CENTRE_SHRINKAGE = 20
PROJECTION_BATCH_SIZE = 1000


class LabelEncoder[Value: Hashable](dict[Value, int]):
    """Assigns consecutive integer ids to values on first lookup."""

    def __missing__(self, value: Value) -> int:
        return self.setdefault(value, len(self))


def encode_labels[Value: Hashable](values: Iterable[Value]) -> tuple[dict[Value, int], IntArray]:
    """Returns a mapping from each distinct value to its id, and `values` encoded as those ids."""
    encoder = LabelEncoder[Value]()
    return encoder, np.fromiter(map(encoder.__getitem__, values), np.intp)


class SparseKeywordMatrix:
    """Stores keyword weights in CSR form, with one row per article and eight bytes per keyword."""

    def __init__(self, rows: Iterable[Mapping[str, float]] = ()) -> None:
        self.stem_ids = LabelEncoder[str]()  # column index by stem
        self._column_indices, self._weights, self._row_offsets = array("i"), array("f"), array("q", [0])
        for row in rows:
            self.append(row)

    def append(self, keywords: Mapping[str, float]) -> None:
        self._column_indices.extend(map(self.stem_ids.__getitem__, keywords))
        self._weights.extend(keywords.values())
        self._row_offsets.append(len(self._column_indices))

    def get_weights(self, row: int, stems: Iterable[str]) -> dict[str, float]:
        """Returns the weights in `row` of those `stems` that it contains."""
        row_slice = slice(*self._row_offsets[row : row + 2])
        weights = dict(zip(self._column_indices[row_slice], self._weights[row_slice], strict=True))
        return {stem: weights[stem_id] for stem in stems if (stem_id := self.stem_ids.get(stem)) in weights}

    def compute_dot_products(self, weights: Mapping[str, float]) -> FloatArray:
        """Returns the dot product of each row with `weights`, which is keyed by stem."""
        common_stems = weights.keys() & self.stem_ids.keys()
        dense_weights, column_indices = np.zeros(len(self.stem_ids)), np.asarray(self._column_indices)
        dense_weights[[self.stem_ids[stem] for stem in common_stems]] = [weights[stem] for stem in common_stems]
        entry_indices = np.flatnonzero((dense_weights != 0)[column_indices])
        rows = np.searchsorted(self._row_offsets, entry_indices, "right") - 1
        products = np.asarray(self._weights)[entry_indices] * dense_weights[column_indices[entry_indices]]
        return np.bincount(rows, products, len(self._row_offsets) - 1).astype(np.float32)


class ArticleMatrix:
    """Has one row per article. `centre_mask` selects the rows from which the mean vector is computed.

    `vectors` is centred and normalized in place, since it accounts for most of a digest job's memory.
    """

    def __init__(
        self,
        vectors: FloatArray,
        categories: Iterable[str | None],
        keywords: SparseKeywordMatrix,
        centre_mask: BoolArray | bool = True,
    ) -> None:
        sample_mask = vectors.any(axis=1) & centre_mask
        self._centre = sample_mask.astype(np.float32) @ vectors / (int(sample_mask.sum()) + CENTRE_SHRINKAGE)
        self.unit_vectors = vectors
        for block in np.array_split(vectors, len(vectors) // PROJECTION_BATCH_SIZE + 1):
            block[:] = self.normalize_vectors(block)
        self.category_ids, self.categories = encode_labels(categories)
        self.keywords = keywords

    def normalize_vectors(self, vectors: FloatArray) -> FloatArray:
        """Subtracts the mean vector and scales to unit length, so that unrelated articles have a cosine near 0."""
        return normalise_vectors((vectors - self._centre) * vectors.any(axis=1, keepdims=True))

    def map_category_values(self, values: Mapping[str, float]) -> FloatArray:
        return np.array([values.get(name or "", 0) for name in self.category_ids], np.float32)[self.categories]
