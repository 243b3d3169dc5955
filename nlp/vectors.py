"""The type and size of embedding vectors, and their normalisation."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]
EMBEDDING_DIMENSIONS = 256


def normalise_vectors(vectors: FloatArray) -> FloatArray:
    """Scales each row of `vectors` to unit length. Zero rows stay zero."""
    unit_vectors: FloatArray = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return unit_vectors
