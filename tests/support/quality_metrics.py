"""Metrics that compare selected sentences or clusters with reference labels."""

from collections import Counter
from collections.abc import Hashable, Sequence, Set
from statistics import mean


def compute_precision_recall(expected: Set[int], actual: Set[int]) -> tuple[float, float]:
    return len(expected & actual) / len(actual), len(expected & actual) / len(expected)


def compute_relevancy(expected: Set[int], actual: Set[int]) -> float:
    """Computes the relevancy measure of Kumar et al., equation 2."""
    return 2 * len(expected & actual) / (len(expected) + len(actual))


def compute_b_cubed(expected: Sequence[Hashable], actual: Sequence[Hashable]) -> tuple[float, float, float]:
    """Computes B-cubed precision, recall and F1: the mean overlap of each article's actual and expected clusters."""
    pair_counts = Counter(zip(expected, actual, strict=True))
    expected_counts = Counter(expected)
    actual_counts = Counter(actual)
    precision = mean(pair_counts[pair] / actual_counts[pair[1]] for pair in zip(expected, actual, strict=True))
    recall = mean(pair_counts[pair] / expected_counts[pair[0]] for pair in zip(expected, actual, strict=True))
    return precision, recall, 2 * precision * recall / (precision + recall)
