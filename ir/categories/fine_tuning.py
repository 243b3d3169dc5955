"""Trains deltas to the pretrained weights on an instance's labels.

Labels are imbalanced: an operator may label one sports feed and nothing else, which must not bias every prediction
towards sport. Two things prevent that. The loss is logistic, so a correctly classified example causes no update. And
anchor examples are trained to keep their predictions: the instance's unlabelled articles, and the shipped prototypes of
every category.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ir.categories.decision import LINEAR_CONFIDENCE_THRESHOLD
from ir.categories.linear import DENSE_TERMS, build_dense_features, compute_linear_scores
from ir.categories.model import PRETRAINED_MODEL_LANGUAGE, PRETRAINED_MODEL_PATH, CategoryModel
from ir.categories.term_table import TermTable, build_term_key, unpack_words
from nlp.vectors import EMBEDDING_DIMENSIONS, FloatArray

PROTOTYPES_PATH = PRETRAINED_MODEL_PATH.with_name("prototypes.npz")
SOFTMAX_SCALE = 14  # inverse temperature: a margin of 0.3 gives a probability near 1
FINE_TUNING_EPOCH_COUNT = 10
FINE_TUNING_LEARNING_RATE = 0.4
EMBEDDING_LEARNING_RATE_FACTOR = 0.3  # relative to keywords, as every example updates the same few weights
LEARNING_RATE_DECAY = 0.3
ANCHOR_LEARNING_RATE = 0.04
# The required margin of a label over every other labelled category, so that labels outweigh the pretrained weights.
LABEL_MARGIN = 1.6
FULL_MARGIN_EXAMPLE_COUNT = 100  # the margin over a category with fewer examples is scaled down
# The required margin of a custom category from the embedding alone, so that it transfers to other languages.
CUSTOM_CATEGORY_MARGIN = 0.7
NEGATIVE_PSEUDOCOUNT = 20
MIN_UPDATE_SQUARED_NORM = 1e-8
MAX_LEARNED_TERM_COUNT = 40_000


class CategoryExample(NamedTuple):
    language: str
    keywords: dict[str, float]
    vector: FloatArray
    category: str | None = None


class _EncodedExample(NamedTuple):
    """A CategoryExample encoded as arrays, which take a fifth of the memory."""

    category: str | None
    rows: Any  # the row indices of its keywords in the trained weights
    keyword_weights: FloatArray
    vector: FloatArray
    base_scores: FloatArray


class _TrainingTarget(NamedTuple):
    probabilities: FloatArray
    margins: FloatArray  # added to the scores during training
    learning_rate: float


def train_weight_deltas(base_model: CategoryModel, examples: Iterable[CategoryExample]) -> TermTable:
    """Trains deltas to the weights of `base_model` by stochastic gradient descent. The result is deterministic."""
    row_by_term: dict[str, int] = {}
    encoded_examples: list[_EncodedExample] = []
    example_counts: Counter[str | None] = Counter()
    for example in examples:
        example_counts[example.category] += 1
        encoded_examples += _encode_variants(base_model, example, row_by_term)
    encoded_examples += [
        variant for prototype in load_prototypes() for variant in _encode_variants(base_model, prototype, row_by_term)
    ]
    targets = [_build_target(example, base_model.category_names, example_counts) for example in encoded_examples]
    term_weights = np.zeros((len(row_by_term), len(base_model.category_names)), np.float32)
    # The last dense weight is the bias, which every article would share, so it stays 0.
    dense_weights = np.zeros((len(DENSE_TERMS), len(base_model.category_names)), np.float32)
    embedding_weights = dense_weights[:EMBEDDING_DIMENSIONS]
    rng = np.random.default_rng(0)
    for epoch in range(FINE_TUNING_EPOCH_COUNT):
        for index in rng.permutation(len(encoded_examples)):
            encoded, target = encoded_examples[index], targets[index]
            scores = (
                encoded.base_scores
                + encoded.keyword_weights @ term_weights[encoded.rows]
                + encoded.vector @ embedding_weights
            )
            update = (target.probabilities - _compute_softmax(scores + target.margins)) * (
                target.learning_rate / (1 + LEARNING_RATE_DECAY * epoch)
            )
            if update @ update > MIN_UPDATE_SQUARED_NORM:
                if len(encoded.rows):
                    term_weights[encoded.rows] += encoded.keyword_weights[:, None] * update
                else:
                    embedding_weights += encoded.vector[:, None] * update * EMBEDDING_LEARNING_RATE_FACTOR
    terms = list(row_by_term)
    top_rows = np.argsort(-np.abs(term_weights).max(axis=1), kind="stable")[:MAX_LEARNED_TERM_COUNT]
    return TermTable(
        [*DENSE_TERMS, *(terms[row] for row in top_rows)], np.vstack([dense_weights, term_weights[top_rows]])
    )


def _encode_variants(
    base_model: CategoryModel, example: CategoryExample, row_by_term: dict[str, int]
) -> list[_EncodedExample]:
    """Encodes `example` with keywords, to train their weights, and without, to train the embedding's weights.

    The second variant simulates the same article in another language.
    """
    return [
        _encode_example(base_model, example, row_by_term),
        _encode_example(base_model, example._replace(keywords={}), row_by_term),
    ]


def _encode_example(
    base_model: CategoryModel, example: CategoryExample, row_by_term: dict[str, int]
) -> _EncodedExample:
    language, keywords, vector, category = example
    return _EncodedExample(
        category,
        np.array(
            [row_by_term.setdefault(build_term_key(language, stem), len(row_by_term)) for stem in keywords], np.int32
        ),
        np.array(list(keywords.values()), np.float32),
        build_dense_features(vector)[:EMBEDDING_DIMENSIONS],
        compute_linear_scores(base_model.weights, language, keywords, vector),
    )


def _build_target(
    example: _EncodedExample, category_names: list[str], example_counts: Counter[str | None]
) -> _TrainingTarget:
    """Returns an example's training target. `example_counts` has the number of examples by category."""
    if not example.category:
        return _TrainingTarget(
            _compute_softmax(example.base_scores), np.zeros(len(category_names), np.float32), ANCHOR_LEARNING_RATE
        )
    one_hot = np.array([name == example.category for name in category_names], np.float32)
    margin_scales = np.array(
        [min(example_counts[name] / FULL_MARGIN_EXAMPLE_COUNT, 1) for name in category_names], np.float32
    )
    # Down-weight a category that outnumbers the rest, since it has few negative examples.
    # Down-weight a custom category less, as it has no pretrained weights.
    same_category_count, is_pretrained = example_counts[example.category], bool(example.base_scores @ one_hot)
    class_weight = min(
        (example_counts.total() - same_category_count + NEGATIVE_PSEUDOCOUNT) / same_category_count, 1
    ) ** (1 if is_pretrained else 0.5)
    if len(example.rows):
        return _TrainingTarget(
            one_hot, LABEL_MARGIN * margin_scales * (1 - one_hot), FINE_TUNING_LEARNING_RATE * class_weight
        )
    # The embedding alone cannot reach LABEL_MARGIN, and training for it would degrade the unlabelled categories.
    if is_pretrained:
        return _TrainingTarget(one_hot, 0 * one_hot, FINE_TUNING_LEARNING_RATE * class_weight)
    return _TrainingTarget(
        one_hot,
        CUSTOM_CATEGORY_MARGIN * (1 - one_hot),
        FINE_TUNING_LEARNING_RATE * class_weight / EMBEDDING_LEARNING_RATE_FACTOR,
    )


def _compute_softmax(scores: FloatArray) -> FloatArray:
    """Applies a softmax to the scores. The remainder up to 1 is the probability of no category."""
    max_score = max(float(scores.max()), LINEAR_CONFIDENCE_THRESHOLD)
    exponentials = np.exp(SOFTMAX_SCALE * (scores - max_score))
    return np.asarray(
        exponentials / (exponentials.sum() + np.exp(SOFTMAX_SCALE * (LINEAR_CONFIDENCE_THRESHOLD - max_score))),
        np.float32,
    )


@cache
def load_prototypes() -> list[CategoryExample]:
    """Loads the prototypes: the means of clusters of similar training articles."""
    with np.load(PROTOTYPES_PATH) as arrays:
        rows = zip(unpack_words(arrays["stems"]), arrays["weights"].tolist(), arrays["vectors"], strict=True)
        return [
            CategoryExample(
                PRETRAINED_MODEL_LANGUAGE, dict(zip(stems.split(), weights, strict=False)), vector.astype(np.float32)
            )
            for stems, weights, vector in rows
        ]
