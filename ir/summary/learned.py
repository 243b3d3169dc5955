"""The default summariser: two small networks, trained on human-written summaries.

One predicts each stem's probability of occurring in such a summary. The other predicts each sentence's gain over the
sentences already selected, which favours short sentences with much new information. Rules then penalise sentences that
read badly, or that refer to an omitted sentence.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.summary.scoring.features import SummaryDraft, TermMatrix
from ir.summary.scoring.network import RegressionNetwork
from ir.summary.scoring.penalties import INCOMPLETE_PENALTY, UNUSABLE_PENALTY, compute_readability_penalty
from ir.summary.scoring.references import find_sentence_references, is_report
from ir.summary.selection import CategoryWeights, ScoredSentence
from nlp.vectors import FloatArray

SUMMARY_MODEL_PATH = Path(__file__).with_name("data") / "learned.npz"

# Penalties and bonuses in points of ROUGE, the unit of the predicted gains.
DANGLING_REFERENCE_PENALTY = 30.0  # for a sentence that depends on the previous one, if that is not selected
UNINTRODUCED_TERM_PENALTY = 15.0  # for a surname, or "the plan", that the summary has not introduced
SKIP_PENALTY = 0.75  # for skipping the previous sentence
MID_PARAGRAPH_PENALTY = 0.5  # added if the skip ends inside a paragraph
DEPTH_PENALTY = 0.08  # added per preceding sentence: later sentences assume more context
# Scales the three penalties above and LEDE_BONUS in non-reports, whose sentences are less self-contained.
ESSAY_MULTIPLIER = 3.0
LATE_START_PENALTY = 30.0  # for starting past the maximum skip position: right only if all before is unusable
OFF_TOPIC_PENALTY = 1.0  # for a skip to a sentence below ON_TOPIC_IDF_THRESHOLD
# The share of the following sentence's gain that is added when selecting the second sentence, since the following one
# then has no skip penalty.
LOOKAHEAD_WEIGHT = 0.3
# The penalty is multiplied by the share of a sentence's stems already in the summary, in excess of the threshold.
REDUNDANCY_PENALTY, SENTENCE_REDUNDANCY_THRESHOLD = 20.0, 0.4
LEDE_BONUS = 6.0  # for starting with the article's lede, or its standfirst if it has one
# Multiplied by the share of the headline that a sentence newly covers.
FIRST_HEADLINE_COVERAGE_BONUS, LATER_HEADLINE_COVERAGE_BONUS = 6.0, 3.0
MIN_HEADLINE_IDF = 12.0  # floor on the headline's total IDF, so that one shared word is not full coverage
MAX_REPORT_SKIP_POSITION, MAX_ESSAY_SKIP_POSITION = 12, 6  # sentences from the lede; no skip ends past these
ON_TOPIC_IDF_THRESHOLD = 9.0  # total IDF of the stems that a sentence shares with the summary and the headline
GAIN_SCORE_SCALE = 8.0  # a gain of this much scores 0.88, and no gain 0.5


class SummaryModel(NamedTuple):
    stems: RegressionNetwork
    sentences: RegressionNetwork


@cache
def load_summary_model() -> SummaryModel:
    with np.load(SUMMARY_MODEL_PATH) as arrays:
        networks = [
            RegressionNetwork(*(arrays[f"{network_name} {field_name}"] for field_name in RegressionNetwork._fields))
            for network_name in SummaryModel._fields
        ]
    return SummaryModel(*networks)


def select_learned_sentences(
    document: Document, statistics: TermStatistics, category_weights: CategoryWeights
) -> Iterator[ScoredSentence]:
    matrix = TermMatrix(document, statistics)
    return (
        sentence._replace(position=matrix.offset + sentence.position)
        for sentence in select_sentences_with_model(load_summary_model(), matrix)
    )


def select_sentences_with_model(model: SummaryModel, matrix: TermMatrix) -> Iterator[ScoredSentence]:
    """Yields sentences greedily by gain, until the best is unreadable. Positions are row indices of `matrix`."""
    draft = SummaryDraft(matrix, model.stems)
    coherence = _CoherenceScorer(matrix)
    readability = _ReadabilityScorer(matrix)
    for _ in matrix.sentences:
        gains = coherence.adjust_gains(model.sentences.predict(draft.compute_features()), draft)
        best_row, penalty = readability.select_best_row(gains, draft.selected_rows)
        # The limit is relative to the first sentence's penalty: in some texts, every line lacks a full stop.
        if draft.selected_rows and penalty >= min(
            INCOMPLETE_PENALTY + readability.get_penalty(draft.selected_rows[0]), UNUSABLE_PENALTY
        ):
            return
        score = float(1 + np.tanh((gains[best_row] - penalty) / GAIN_SCORE_SCALE)) / 2
        yield ScoredSentence(best_row, score, readability.get_references(best_row))
        draft.add_sentence(best_row)


class _CoherenceScorer:
    """Favours sentences that cover the headline and are contiguous, since not every reference can be detected."""

    def __init__(self, matrix: TermMatrix) -> None:
        is_news_report, rows = is_report(matrix.document), np.arange(len(matrix.sentences))
        is_mid_paragraph = np.diff([sentence.paragraph_index for sentence in matrix.sentences], prepend=-1) == 0
        multiplier = 1 if is_news_report else ESSAY_MULTIPLIER
        self._skip_penalties = multiplier * (
            SKIP_PENALTY + MID_PARAGRAPH_PENALTY * is_mid_paragraph + DEPTH_PENALTY * rows
        )
        self._lede_bonus = multiplier * LEDE_BONUS
        self._is_distant = rows > (MAX_REPORT_SKIP_POSITION if is_news_report else MAX_ESSAY_SKIP_POSITION)
        self._headline_weights = (
            matrix.title_mask * matrix.idf / max(float(matrix.title_mask @ matrix.idf), MIN_HEADLINE_IDF)
        )

    def adjust_gains(self, predicted_gains: FloatArray, draft: SummaryDraft) -> FloatArray:
        """Returns `predicted_gains` with the bonuses and penalties for each sentence's position and topic."""
        matrix = draft.matrix
        headline_coverage_gains = matrix.incidence @ (self._headline_weights * (1 - draft.covered_mask))
        is_on_topic = (
            matrix.incidence @ (np.maximum(draft.covered_mask, matrix.title_mask) * matrix.idf)
            >= ON_TOPIC_IDF_THRESHOLD
        )
        skip_penalties = self._skip_penalties + OFF_TOPIC_PENALTY * ~is_on_topic
        skip_penalties[self._is_distant] += np.inf if draft.selected_rows else LATE_START_PENALTY
        skip_penalties[[0, *(row + 1 for row in draft.selected_rows if row + 1 < len(skip_penalties))]] = 0
        gains: FloatArray = (
            predicted_gains
            + (LATER_HEADLINE_COVERAGE_BONUS if draft.selected_rows else FIRST_HEADLINE_COVERAGE_BONUS)
            * headline_coverage_gains
        )
        gains -= REDUNDANCY_PENALTY * np.maximum(draft.compute_redundancy() - SENTENCE_REDUNDANCY_THRESHOLD, 0)
        gains[draft.selected_rows] = -np.inf
        if not draft.selected_rows:
            gains[0] += self._lede_bonus
        elif len(draft.selected_rows) == 1:
            gains[:-1] += LOOKAHEAD_WEIGHT * np.maximum(gains[1:], 0)
        gains -= skip_penalties
        return gains


class _ReadabilityScorer:
    """Computes readability penalties lazily, as they are expensive: only for sentences that could beat the best."""

    def __init__(self, matrix: TermMatrix) -> None:
        self._matrix = matrix
        self.get_penalty = cache(lambda row: compute_readability_penalty(matrix.document, matrix.offset + row))
        self.get_references = cache(lambda row: find_sentence_references(matrix.document, matrix.offset + row))

    def select_best_row(self, gains: FloatArray, selected_rows: list[int]) -> tuple[int, float]:
        """Returns the row with the highest gain net of its penalty, and that penalty."""
        best_row, best_penalty, best_net_gain = 0, np.inf, -np.inf
        for row in np.argsort(-gains, kind="stable").tolist():
            if gains[row] <= best_net_gain:
                break
            if gains[row] - (readability_penalty := self.get_penalty(row)) <= best_net_gain:
                continue
            penalty = readability_penalty + self._compute_reference_penalty(row, selected_rows)
            if gains[row] - penalty > best_net_gain:
                best_row, best_penalty, best_net_gain = row, penalty, gains[row] - penalty
        return best_row, best_penalty

    def _compute_reference_penalty(self, row: int, selected_rows: list[int]) -> float:
        """Returns the penalty for references that neither the headline nor the preceding `selected_rows` resolve."""
        sentence_references = self.get_references(row)
        if sentence_references.needs_previous and row - 1 not in selected_rows:
            return DANGLING_REFERENCE_PENALTY
        preceding_stems = (
            self._matrix.sentences[selected_row].stems for selected_row in selected_rows if selected_row < row
        )
        return (
            UNINTRODUCED_TERM_PENALTY
            if set(sentence_references.assumed_stems).difference(*preceding_stems) and row
            else 0
        )
