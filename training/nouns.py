"""Trains the noun taggers on Universal Dependencies: python -m training.nouns DATA"""

import sys
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.svm import LinearSVC

from nlp.tokenization import tokenize_sentence
from preprocess.noun_tagger import (
    ADJECTIVE_TAG,
    NOUN_TAG,
    OTHER_TAG,
    PADDING_TOKEN,
    TAGGER_MODEL_DIRECTORY,
    TAGGER_WINDOW_SIZE,
    extract_token_features,
    flatten_sentences,
)
from training.datasets import DatasetRow, read_datasets

TAG_BY_UPOS = {"NOUN": NOUN_TAG, "PROPN": NOUN_TAG, "ADJ": ADJECTIVE_TAG}
SVM_C = 0.03  # inverse regularisation strength
MIN_FEATURE_WEIGHT = 0.04  # a feature with no larger weight is dropped
QUANTISATION_SCALE = 64  # weights are rounded to 1/64, which compresses well
LOOKAHEAD_LENGTH = 12  # characters; a treebank spells out contractions that the text does not have


def align_tags(row: DatasetRow, language: str) -> tuple[list[str], list[int]]:
    """Tokenises the sentence, and tags each token like the treebank token in which it begins."""
    characters = "".join(row["text"].split())
    character_tags, position = [OTHER_TAG] * len(characters), 0
    for word, tag in zip(row["tokens"], row["upos"], strict=True):
        word = "".join(word.split())
        if (start := characters.find(word, position, position + len(word) + LOOKAHEAD_LENGTH)) >= 0:
            position = start + len(word)
            character_tags[start:position] = [TAG_BY_UPOS.get(tag, OTHER_TAG)] * len(word)
    tokens, tags, position = tokenize_sentence(row["text"], language), [], 0
    for token in tokens:
        tags.append(character_tags[position] if token[0].isalnum() else OTHER_TAG)
        position += len(token.strip())
    return tokens, tags


def build_window_features(tokens: list[str]) -> tuple[list[str], csr_matrix]:
    """Returns the feature names, and a matrix with a row per token and a column per feature and window offset."""
    feature_indices: dict[str, int] = {}
    feature_groups = extract_token_features(tokens).items()
    features = np.array(
        [
            [feature_indices.setdefault(prefix + value, len(feature_indices)) for value in values]
            for prefix, values in feature_groups
        ]
    ).T
    centre_indices = np.flatnonzero([token != PADDING_TOKEN for token in tokens])
    columns = np.hstack(
        [
            features[centre_indices + offset - TAGGER_WINDOW_SIZE // 2] * TAGGER_WINDOW_SIZE + offset
            for offset in range(TAGGER_WINDOW_SIZE)
        ]
    )
    row_starts = np.arange(0, columns.size + 1, columns.shape[1])
    return list(feature_indices), csr_matrix((np.ones(columns.size), columns.ravel(), row_starts))


def train_tagger(rows: list[DatasetRow], language: str) -> None:
    sentences, tags = zip(*(align_tags(row, language) for row in rows), strict=True)
    feature_names, matrix = build_window_features(flatten_sentences(sentences))
    matrix.resize(matrix.shape[0], len(feature_names) * TAGGER_WINDOW_SIZE)
    labels = np.concatenate(tags)
    svm = LinearSVC(C=SVM_C, fit_intercept=False, dual=True, tol=0.1, random_state=0)
    weights = np.dstack(
        [svm.fit(matrix, labels == tag).coef_.reshape(-1, TAGGER_WINDOW_SIZE) for tag in (NOUN_TAG, ADJECTIVE_TAG)]
    )
    feature_mask = np.abs(weights).max(axis=(1, 2)) > MIN_FEATURE_WEIGHT
    np.savez_compressed(
        TAGGER_MODEL_DIRECTORY / f"{language}.npz",
        names=np.frombuffer("\0".join(np.array(feature_names)[feature_mask]).encode(), np.uint8),
        weights=(np.round(weights[feature_mask] * QUANTISATION_SCALE) / QUANTISATION_SCALE).astype(np.float16),
    )
    print(f"{language}: {len(labels)} tokens, {feature_mask.sum()} features kept")


if __name__ == "__main__":
    for language, rows in read_datasets(Path(sys.argv[1], "nouns/train")).items():
        train_tagger(rows, language)
