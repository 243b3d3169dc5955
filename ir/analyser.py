"""Analyses an article, except for story assignment. The workers, `daybrief analyze` and the benchmarks share this."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from db.analysis.analysis_records import Analysis
from db.analysis.summary_sentences import DEFAULT_SUMMARY_LENGTH, SummarySentence
from db.item_kinds import ItemKind
from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.categories.centroid import compute_centroid_scores
from ir.categories.decision import LINEAR_CONFIDENCE_THRESHOLD, select_category
from ir.categories.linear import compute_linear_scores
from ir.categories.model import CategoryModel
from ir.embedder import embed_text
from ir.keywords import compute_keyword_weights
from ir.stories.fingerprint import build_fingerprint
from ir.summary.methods import DEFAULT_SUMMARY_METHOD, SUMMARY_CANDIDATE_COUNT, summarise_document
from nlp.vectors import FloatArray

CATEGORY_METHODS = ("linear", "centroid")
MIN_CATEGORY_KEYWORD_COUNT = 3  # with fewer non-numeric keywords, only the section bonus is scored
SECTION_BONUS = 0.35  # enough to decide between close scores, or when the text gives no evidence


@dataclass(frozen=True)
class ArticleAnalyser:
    model: CategoryModel
    category_method: str = "linear"
    summary_method: str = DEFAULT_SUMMARY_METHOD
    summary_sentence_count: int = SUMMARY_CANDIDATE_COUNT

    def analyse(
        self, document: Document, statistics: TermStatistics, sections: Collection[str] = (), kind: ItemKind = "report"
    ) -> Analysis:
        """Summarises, categorises and fingerprints an article, in the order of Bouras and Tsogkas."""
        vector = embed_text(document.title, document.text)
        keywords = compute_keyword_weights(document, statistics)
        sentences = summarise_document(
            document,
            statistics,
            self.summary_method,
            max_sentence_count=max(self.summary_sentence_count, DEFAULT_SUMMARY_LENGTH),
            kind=kind,
        )
        category = self.categorise(document, statistics, keywords, vector, sentences, sections)
        if category and self.summary_method == "perssonal":  # no other method reads k3
            sentences = summarise_document(
                document, statistics, self.summary_method, self.model.k3_weights[category], self.summary_sentence_count
            )
        return Analysis(build_fingerprint(document, keywords, vector), category, sentences)

    def categorise(
        self,
        document: Document,
        statistics: TermStatistics,
        keywords: dict[str, float],
        vector: FloatArray,
        generic_summary: Sequence[SummarySentence],
        sections: Collection[str] = (),
    ) -> str | None:
        def score_summary() -> FloatArray:
            summary = _build_excerpt(document, generic_summary[:DEFAULT_SUMMARY_LENGTH])
            return self._score_categories(summary, compute_keyword_weights(summary, statistics), vector, sections)

        first_scores = self._score_categories(document, keywords, vector, sections)
        return select_category(
            self.model.category_names,
            first_scores,
            score_summary,
            LINEAR_CONFIDENCE_THRESHOLD if self.category_method == "linear" else 0,
        )

    def _score_categories(
        self, document: Document, keywords: dict[str, float], vector: FloatArray, sections: Collection[str]
    ) -> FloatArray:
        bonus = np.array([name in sections for name in self.model.category_names], np.float32) * SECTION_BONUS
        bonus /= len(sections) or 1
        words = (stem for stem in keywords if not any(map(str.isdigit, stem)))
        if len(list(islice(words, MIN_CATEGORY_KEYWORD_COUNT))) < MIN_CATEGORY_KEYWORD_COUNT:
            return bonus
        if self.category_method == "centroid":
            return bonus + compute_centroid_scores(self.model.centroids, document)
        return bonus + compute_linear_scores(self.model.weights, document.language, keywords, vector)


def _build_excerpt(document: Document, sentences: Sequence[SummarySentence]) -> Document:
    """Returns a copy of `document` with only `sentences`."""
    end_offsets = {sentence["end"] for sentence in sentences}
    excerpt_sentences = [sentence for sentence in document.sentences if sentence.end in end_offsets]
    spellings = {stem: document.stem_spellings[stem] for sentence in excerpt_sentences for stem in sentence.stems}
    return replace(document, sentences=excerpt_sentences, stem_spellings=spellings)
