"""Selects a category from scores, with the thresholds and the second attempt of Bouras and Tsogkas (3.2)."""

from collections.abc import Callable, Sequence

from nlp.vectors import FloatArray

MIN_CATEGORY_SCORE = 0.50
MIN_CATEGORY_MARGIN = 0.11
LINEAR_CONFIDENCE_THRESHOLD = 0.28  # below this, a linear prediction is wrong more often than right


def is_confident_prediction(scores: FloatArray) -> bool:
    top_score, margin = _compute_top_score_and_margin(scores)
    return top_score >= MIN_CATEGORY_SCORE and margin >= MIN_CATEGORY_MARGIN


def select_category(
    category_names: Sequence[str],
    first_scores: FloatArray,
    compute_fallback_scores: Callable[[], FloatArray],
    confidence_threshold: float,
) -> str | None:
    """Returns the top category of `first_scores`, or of the fallback scores if only those pass the thresholds.

    The paper always assigns a category. This returns None instead of the top category of `first_scores` unless its
    score plus its margin exceeds `confidence_threshold`.
    """
    if not is_confident_prediction(first_scores) and is_confident_prediction(
        fallback_scores := compute_fallback_scores()
    ):
        return category_names[int(fallback_scores.argmax())]
    return (
        category_names[int(first_scores.argmax())]
        if sum(_compute_top_score_and_margin(first_scores)) > confidence_threshold
        else None
    )


def _compute_top_score_and_margin(scores: FloatArray) -> tuple[float, float]:
    second_score, top_score = sorted([*scores.tolist(), 0.0])[-2:]
    return top_score, top_score - second_score
