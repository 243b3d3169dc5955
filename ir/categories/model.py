"""The category model: the pretrained weights, plus the deltas trained on the instance's labels."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ir.categories.centroid import build_centroids, compute_k3_weights
from ir.categories.term_table import TermTable, pack_words, unpack_words

PRETRAINED_MODEL_PATH = Path(__file__).parent.with_name("data") / "categories.npz"
# The language of the pretrained keywords. Other languages are scored by the embedding and by fine-tuned weights.
PRETRAINED_MODEL_LANGUAGE = "en"


@dataclass
class CategoryModel:
    category_names: list[str]
    weights: TermTable  # for the linear method
    noun_counts: TermTable  # each noun's frequency per category, for the centroid method and k3

    @cached_property
    def centroids(self) -> TermTable:
        return build_centroids(self.noun_counts)

    @cached_property
    def k3_weights(self) -> dict[str, dict[str, float]]:
        return dict(zip(self.category_names, compute_k3_weights(self.noun_counts), strict=True))

    def with_categories(self, category_names: Sequence[str]) -> Self:
        if list(category_names) == self.category_names:
            return self
        weights, noun_counts = (
            table.with_columns(self.category_names, category_names) for table in (self.weights, self.noun_counts)
        )
        return type(self)(list(category_names), weights, noun_counts)

    def __add__(self, other: Self) -> Self:
        other = other.with_categories(self.category_names)
        return type(self)(self.category_names, self.weights + other.weights, self.noun_counts + other.noun_counts)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            names=pack_words(self.category_names),
            **self.weights.to_arrays("weights"),
            **self.noun_counts.to_arrays("nouns"),
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as arrays:
            weights, noun_counts = (TermTable.from_arrays(arrays, name) for name in ("weights", "nouns"))
            return cls(unpack_words(arrays["names"]), weights, noun_counts)


@cache
def load_pretrained_category_model() -> CategoryModel:
    return CategoryModel.from_bytes(PRETRAINED_MODEL_PATH.read_bytes())
