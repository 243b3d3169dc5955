"""The storage format of article embeddings, which the ir tier writes and the ir and presentation tiers read."""

from collections.abc import Iterable

import numpy as np

from nlp.vectors import EMBEDDING_DIMENSIONS, FloatArray

# The prefix of every stored vector. A new embedding model needs a new id, and a migration that enqueues `embed` jobs.
EMBEDDING_MODEL_ID = b"static-1"
_STORAGE_DTYPE = np.dtype("<f2")
_ZERO_VECTOR_BYTES = bytes(EMBEDDING_DIMENSIONS * _STORAGE_DTYPE.itemsize)


def pack_vector(vector: FloatArray) -> bytes | None:
    """Serialises `vector` as the model id and float16 values. A zero vector, from a text with no words, gives None."""
    return EMBEDDING_MODEL_ID + vector.astype(_STORAGE_DTYPE).tobytes() if vector.any() else None


def unpack_vectors(packed_vectors: Iterable[bytes | None]) -> FloatArray:
    """Returns a matrix with a row per vector. A row is zero if the vector is None or comes from another model."""
    buffer = b"".join(
        data[len(EMBEDDING_MODEL_ID) :] if data and data.startswith(EMBEDDING_MODEL_ID) else _ZERO_VECTOR_BYTES
        for data in packed_vectors
    )
    return np.frombuffer(buffer, _STORAGE_DTYPE).reshape(-1, EMBEDDING_DIMENSIONS).astype(np.float32)
