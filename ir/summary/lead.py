"""Selects the first sentences: a strong baseline for news."""

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.summary.selection import CategoryWeights, ScoredSentence


def select_lead_sentences(
    document: Document, statistics: TermStatistics, category_weights: CategoryWeights
) -> list[ScoredSentence]:
    return [ScoredSentence(position, 1 / (1 + position)) for position in range(len(document.sentences))]
