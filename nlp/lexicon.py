"""Looks up words in a large list by hash, in a tenth of the memory of a `dict`."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def hash_words(words: Iterable[str]) -> NDArray[np.int64]:
    """Hashes `words` with the built-in `hash`. The values differ between processes, so they must never be stored."""
    return np.fromiter(map(hash, words), np.int64)


class Lexicon:
    def __init__(self, word_hashes: NDArray[np.int64]) -> None:
        self._sort_indices = word_hashes.argsort().astype(np.int32)
        self._sorted_hashes = word_hashes[self._sort_indices]

    def find_indices(self, query_hashes: NDArray[np.int64]) -> NDArray[np.int32]:
        """Returns the index in `word_hashes` of each of `query_hashes`, or -1 if it is absent."""
        if not len(self._sorted_hashes):
            return np.full(len(query_hashes), -1, np.int32)
        positions = self._sorted_hashes.searchsorted(query_hashes).clip(max=len(self._sorted_hashes) - 1)
        return np.where(self._sorted_hashes[positions] == query_hashes, self._sort_indices[positions], -1)
