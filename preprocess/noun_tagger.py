"""The noun tagger (Bouras and Tsogkas, 3.1): a linear SVM over a window of five tokens.

No feature combines two tokens, so a token's score at each window offset is summed once and cached.
Tagging a text is then five shifted additions. A second SVM finds the adjectives that key phrases need.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nlp.lexicon import Lexicon, hash_words
from nlp.memo import MAX_MEMO_ENTRIES

TAGGER_MODEL_DIRECTORY = Path(__file__).with_name("data") / "nouns"
TAGGER_WINDOW_SIZE = 5
OTHER_TAG, NOUN_TAG, ADJECTIVE_TAG = range(3)
PADDING_TOKEN = "\n"  # separates sentences
SENTENCE_START_MARKER = "\t"  # prefixes a sentence's first word, whose capital is uninformative
MAX_FEATURE_TOKEN_LENGTH = 40

_PADDING = [PADDING_TOKEN] * (TAGGER_WINDOW_SIZE // 2)
_DIGIT_PATTERN = re.compile(r"\d")


def extract_token_features(tokens: Sequence[str]) -> dict[str, list[str]]:
    """Maps each feature type's one-character prefix to its value for every token: word, shape or affix."""
    shapes = list(map(_compute_word_shape, tokens))
    words = [
        token.removeprefix(SENTENCE_START_MARKER)[:MAX_FEATURE_TOKEN_LENGTH].lower().replace("’", "'")
        for token in tokens
    ]
    words = [
        _DIGIT_PATTERN.sub("9", word) if shape[-1] == "9" else word for word, shape in zip(words, shapes, strict=True)
    ]
    cases = [shape if shape in ("Xx", "XX") else "" for shape in shapes]
    return {
        "w": words,
        "W": [f"{case} {word}" for case, word in zip(cases, words, strict=True)],
        "c": shapes,
        "1": [word[-1:] for word in words],
        "2": [f"{case} {word[-2:]}" for case, word in zip(cases, words, strict=True)],
        "3": [word[-3:] for word in words],
        "4": [word[-4:] for word in words],
        "5": [word[-5:] for word in words],
        "p": [word[:3] for word in words],
        "P": [word[:5] for word in words],
    }


def _compute_word_shape(token: str) -> str:
    if token[0] == SENTENCE_START_MARKER:
        return "^" + _compute_word_shape(token[1:])
    if token.islower():
        return "x"
    if token[0].isdigit():
        return "9"
    if token.isupper():
        return "XX" if len(token) > 1 else "X"
    return "Xx" if token[0].isupper() else "xX" if token[0].isalpha() else "."


def flatten_sentences(sentences: Sequence[Sequence[str]]) -> list[str]:
    """Joins sentences into one list of tokens, padded so that no window spans two sentences."""
    padded_tokens = list(_PADDING)
    for tokens in sentences:
        first_word_index = len(padded_tokens) + (len(tokens) > 1 and not tokens[0][0].isalnum())
        padded_tokens += tokens
        if tokens:
            padded_tokens[first_word_index] = SENTENCE_START_MARKER + padded_tokens[first_word_index]
        padded_tokens += _PADDING
    return padded_tokens


class NounTagger:
    def __init__(self, feature_names: Sequence[str], weights: NDArray[np.floating]) -> None:
        """Indexes `weights`, whose shape is (feature, window offset, class); the classes are noun and adjective.

        Each of `feature_names` is the prefix of its feature type followed by its value.
        """
        self._feature_lexicon = Lexicon(
            hash_words(name[1:] for name in feature_names) ^ np.array([ord(name[0]) for name in feature_names])
        )
        self._weights = weights
        self.score_cache: dict[str, bytes] = {}

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[bytes]:
        """Returns each sentence's tags, a byte for each token."""
        padded_tokens = flatten_sentences(sentences)
        self._cache_token_scores(padded_tokens)
        token_scores = (
            np.frombuffer(b"".join(map(self.score_cache.__getitem__, padded_tokens)), np.float32)
            .reshape(-1, TAGGER_WINDOW_SIZE, 2)
            .T
        )
        window_count = max(0, len(padded_tokens) - TAGGER_WINDOW_SIZE + 1)
        noun_scores, adjective_scores = (
            np.sum([class_scores[offset, offset : offset + window_count] for offset in range(TAGGER_WINDOW_SIZE)], 0)
            for class_scores in token_scores
        )
        tags = np.where(noun_scores > 0, NOUN_TAG, (adjective_scores > 0) * ADJECTIVE_TAG).astype(np.uint8).tobytes()
        sentence_tags, start = [], 0
        for tokens in sentences:
            sentence_tags.append(tags[start : start + len(tokens)])
            start += len(tokens) + len(_PADDING)
        return sentence_tags

    def _cache_token_scores(self, padded_tokens: list[str]) -> None:
        if len(self.score_cache) > MAX_MEMO_ENTRIES:
            self.score_cache.clear()
        if uncached_tokens := list(set(padded_tokens).difference(self.score_cache)):
            self.score_cache.update(
                zip(uncached_tokens, map(np.ndarray.tobytes, self.score_tokens(uncached_tokens)), strict=True)
            )

    def score_tokens(self, tokens: Sequence[str]) -> NDArray[np.float32]:
        """Returns each token's contribution to the noun and adjective scores at each window offset."""
        features = extract_token_features(tokens)
        rows = self._feature_lexicon.find_indices(
            hash_words(chain(*features.values())) ^ np.repeat(list(map(ord, features)), len(tokens))
        )
        weights = self._weights.take(rows, axis=0)
        weights[rows < 0] = 0
        return np.asarray(
            weights.reshape(len(features), len(tokens), TAGGER_WINDOW_SIZE, 2).sum(axis=0, dtype=np.float32)
        )


@cache
def load_tagger(language: str) -> NounTagger | None:
    if not (path := TAGGER_MODEL_DIRECTORY / f"{language}.npz").exists():
        return None
    with np.load(path) as model:
        return NounTagger(model["names"].tobytes().decode().split("\0"), model["weights"])
