"""A matrix with a row for each term and a column for each category, which both category methods use."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from nlp.lexicon import Lexicon, hash_words
from nlp.vectors import FloatArray


def build_term_key(language: str, stem: str) -> str:
    """Prefixes a stem with its language, because one stem can mean different things in two."""
    return f"{language}:{stem}"


class TermTable:
    def __init__(self, terms: Sequence[str], values: FloatArray) -> None:
        self._packed_terms, self._lexicon = pack_words(terms), Lexicon(hash_words(terms))
        self.values = values

    @property
    def terms(self) -> list[str]:
        return unpack_words(self._packed_terms)

    def lookup_rows(self, term_weights: Mapping[str, float]) -> tuple[FloatArray, FloatArray]:
        """Returns the weights of those `term_weights` whose terms are in the table, and the terms' rows."""
        rows = self._lexicon.find_indices(hash_words(term_weights))
        is_present = rows >= 0
        return np.fromiter(term_weights.values(), np.float32)[is_present], self.values[rows[is_present]]

    def with_columns(self, current_names: Sequence[str], target_names: Sequence[str]) -> Self:
        """Returns a table with the columns `target_names`. A name that is not in `current_names` gets zeros."""
        selection_matrix = np.array(
            [[current_name == target_name for target_name in target_names] for current_name in current_names],
            np.float32,
        ).reshape(len(current_names), len(target_names))
        return type(self)(self.terms, self.values @ selection_matrix)

    def __add__(self, other: Self) -> Self:
        terms = list(dict.fromkeys(self.terms + other.terms))
        total = type(self)(terms, np.zeros((len(terms), self.values.shape[1]), np.float32))
        for table in (self, other):
            total.values[total._lexicon.find_indices(hash_words(table.terms))] += table.values
        return total

    def to_arrays(self, name: str) -> dict[str, Any]:
        return {f"{name}_terms": self._packed_terms, name: self.values.astype(np.float16)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], name: str) -> Self:
        return cls(unpack_words(arrays[f"{name}_terms"]), arrays[name].astype(np.float32))


def pack_words(words: Iterable[str]) -> Any:
    """Packs words into a byte array, because numpy's own strings would pad every word to the longest."""
    return np.frombuffer("".join(f"{word}\n" for word in words).encode(), np.uint8)


def unpack_words(packed: Any) -> list[str]:
    return bytes(packed).decode().split("\n")[:-1]
