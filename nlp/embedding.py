"""Embeds text in any language as a weighted sum of subword vectors, from a table that `training.embedding` builds."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlp.vectors import EMBEDDING_DIMENSIONS, FloatArray, normalise_vectors

EMBEDDING_TABLE_PATH = Path(__file__).with_name("data") / "embedding.npy"
EMBEDDING_AXES_PATH = EMBEDDING_TABLE_PATH.with_name("axes.npz")
# Each dimension is quantised to a 4-bit code, so a byte holds two.
EMBEDDING_ROW_DTYPE = np.dtype([("scale", "<f2"), ("codes", "u1", EMBEDDING_DIMENSIONS // 2)])
QUANTISATION_ZERO_POINT = 7.5

MAX_SUBWORD_COUNT = 400
MAX_EMBEDDED_TEXT_LENGTH = 5 * MAX_SUBWORD_COUNT
HALF_WEIGHT_SUBWORD_POSITION = 100  # weights decay with position, because news puts the main event first

_DEQUANTISATION_TABLE = (np.stack(np.divmod(np.arange(256), 16), axis=1) - QUANTISATION_ZERO_POINT).astype(np.float32)


def compute_embedding(tokenizer: Any, title: str, text: str) -> FloatArray:
    """Returns the unit-length embedding of `title` and `text`, or a zero vector if they contain no letter."""
    truncated_text = f"{title[:MAX_EMBEDDED_TEXT_LENGTH]}\n{text.removeprefix(title)[:MAX_EMBEDDED_TEXT_LENGTH]}"
    if not any(map(str.isalpha, truncated_text)):
        return np.zeros(EMBEDDING_DIMENSIONS, np.float32)
    subword_ids, weights = encode_subwords(tokenizer, truncated_text)
    rows = _load_table()[subword_ids]
    values = _DEQUANTISATION_TABLE.take(rows["codes"], axis=0).reshape(-1, EMBEDDING_DIMENSIONS)
    return normalise_vectors((weights * rows["scale"]) @ values * _load_axes()["scale"])


def encode_subwords(tokenizer: Any, text: str) -> tuple[NDArray[np.intp], FloatArray]:
    """Returns the distinct ids of the first MAX_SUBWORD_COUNT subwords of `text`, and their weights.

    A weight is the square root of the subword's occurrence count, in which later occurrences count less.
    """
    sequence = np.array(
        tokenizer.encode(text[:MAX_EMBEDDED_TEXT_LENGTH].encode(errors="replace"))[:MAX_SUBWORD_COUNT], np.intp
    )
    subword_ids, inverse_indices = np.unique(sequence, return_inverse=True)
    weighted_counts = np.bincount(inverse_indices, 1 / (1 + np.arange(len(sequence)) / HALF_WEIGHT_SUBWORD_POSITION))
    return subword_ids, np.sqrt(weighted_counts, dtype=np.float32)


def sharpen_vectors(vectors: FloatArray) -> FloatArray:
    """Partially whitens `vectors`, so that the dimensions that distinguish events count more.

    It scales down the few high-variance axes, which separate broad subjects.
    """
    return normalise_vectors(vectors * _load_axes()["sharpening"])


def close_embedding_table() -> None:
    """Unmaps the embedding table until its next use. The operating system may keep it in the page cache."""
    _load_table.cache_clear()


@cache
def _load_table() -> NDArray[np.void]:
    return np.asarray(np.load(EMBEDDING_TABLE_PATH, mmap_mode="r"))


@cache
def _load_axes() -> dict[str, FloatArray]:
    with np.load(EMBEDDING_AXES_PATH) as arrays:
        return dict(arrays)
