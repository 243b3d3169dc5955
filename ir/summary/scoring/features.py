"""The learned summariser's features, for each stem, each sentence and the summary so far."""

from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.summary.scoring.network import RegressionNetwork
from ir.summary.scoring.penalties import find_lede_position
from ir.summary.scoring.sentence_openers import ANAPHOR_OPENER, CONNECTIVE_OPENER, FIRST_PERSON_OPENER, classify_opener
from nlp.vectors import FloatArray

MAX_MATRIX_SENTENCE_COUNT = 60  # summaries rarely use later sentences
MAX_FEATURE_IDF = 7.0  # the IDF of one document in 400; higher values only reflect the corpus size
QUOTATION_MARKS = ('"', "“", "”", "«", "»", "„", "「", "‘")


class TermMatrix:
    """A binary sentence-by-stem matrix of a document's first sentences, starting at its lede."""

    def __init__(self, document: Document, statistics: TermStatistics) -> None:
        self.document = document
        self.offset = find_lede_position(document)
        self.sentences = document.sentences[self.offset : self.offset + MAX_MATRIX_SENTENCE_COUNT]
        self.texts = [document.text[sentence.start : sentence.end] for sentence in self.sentences]
        occurrences = list(chain.from_iterable(sentence.stems for sentence in self.sentences))
        self.stems = list(dict.fromkeys(occurrences))
        column_by_stem = {stem: column for column, stem in enumerate(self.stems)}
        rows = np.repeat(np.arange(len(self.sentences)), [len(sentence.stems) for sentence in self.sentences])
        self.incidence = np.zeros((len(self.sentences), len(self.stems)), np.float32)
        self.incidence[rows, np.fromiter(map(column_by_stem.__getitem__, occurrences), int)] = 1
        self.stem_counts = np.maximum(self.incidence.sum(axis=1), 1)
        self.word_counts = np.array([sentence.word_count for sentence in self.sentences], np.float32)
        self.has_quote = np.array([any(map(text.__contains__, QUOTATION_MARKS)) for text in self.texts], np.float32)
        self.idf = np.minimum(statistics.compute_idfs(self.stems).astype(np.float32), MAX_FEATURE_IDF)
        self.title_mask = np.zeros(len(self.stems), np.float32)
        self.title_mask[[column_by_stem[stem] for stem in document.title_stems if stem in column_by_stem]] = 1


def compute_stem_features(matrix: TermMatrix) -> FloatArray:
    """Returns a feature matrix with a row for each of `matrix.stems`."""
    incidence, sentence_count = matrix.incidence, len(matrix.sentences)
    document = matrix.document
    words = list(map(document.stem_spellings.__getitem__, matrix.stems))
    frequency = np.fromiter(map(document.stem_frequencies.__getitem__, matrix.stems), np.float32)
    sentence_frequency = incidence.sum(axis=0)
    first_rows = incidence.argmax(axis=0)
    # A sentence is central if its stems recur in other sentences.
    centrality = incidence @ (np.log(sentence_frequency) * matrix.idf) / matrix.stem_counts
    centrality /= centrality.max() or 1
    sentence_features = [
        centrality,
        1 / (1 + np.arange(sentence_count)),
        matrix.has_quote,
        incidence @ matrix.title_mask / matrix.stem_counts,
    ]
    return _stack_columns(
        np.log(frequency),
        np.log(sentence_frequency),
        frequency / frequency.max(initial=1),
        matrix.idf,
        np.log1p(first_rows),
        first_rows / sentence_count,
        first_rows == 0,
        incidence[:3].sum(axis=0),
        incidence[:8].sum(axis=0),
        matrix.title_mask,
        np.fromiter(map(document.nouns.__contains__, matrix.stems), bool),
        np.fromiter(map(str.islower, words), bool),
        np.fromiter(map(str.isalpha, words), bool),
        np.minimum(np.fromiter(map(len, words), int), 12),
        centrality[first_rows],
        np.log1p(matrix.word_counts[first_rows]),
        *(np.array(sentence_features, np.float32) @ incidence / sentence_frequency),
        np.log(len(document.sentences)),
        matrix.title_mask.any(),
    )


class SummaryDraft:
    """A partial summary. `compute_features` returns a row for each candidate sentence."""

    def __init__(self, matrix: TermMatrix, stem_model: RegressionNetwork) -> None:
        self.matrix = matrix
        self.selected_rows: list[int] = []
        # Each stem's probability of occurring in a human-written summary. It is set to 0 once the draft has the stem.
        self.uncovered_probabilities = np.clip(stem_model.predict(compute_stem_features(matrix)), 0, 1)
        self.covered_mask = np.zeros_like(self.uncovered_probabilities)
        self.opener_types = np.array([classify_opener(text, matrix.document.language) or 0 for text in matrix.texts])
        self._features = self._compute_static_features()

    def add_sentence(self, row: int) -> None:
        self.selected_rows.append(row)
        np.maximum(self.covered_mask, self.matrix.incidence[row], out=self.covered_mask)
        self.uncovered_probabilities *= 1 - self.covered_mask
        self._features[row + 1 : row + 2, 4] = 1  # feature 4: follows a selected sentence

    def compute_redundancy(self) -> FloatArray:
        """Returns the share of each sentence's stems that the draft already contains."""
        ratios: FloatArray = self.matrix.incidence @ self.covered_mask / self.matrix.stem_counts
        return ratios

    def compute_features(self) -> FloatArray:
        matrix, features = self.matrix, self._features
        features[:, 0] = coverage_gains = matrix.incidence @ self.uncovered_probabilities
        features[:, 1] = coverage_gains / (matrix.word_counts + 1)
        features[:, 2] = self.compute_redundancy()
        features[:, 3] = min(len(self.selected_rows), 2)
        return features

    def _compute_static_features(self) -> FloatArray:
        matrix, sentence_count = self.matrix, len(self.matrix.sentences)
        positions = np.arange(sentence_count)
        expected_coverage = matrix.incidence @ self.uncovered_probabilities
        vectors = matrix.incidence * matrix.idf
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
        cosines = vectors @ vectors.T
        np.fill_diagonal(cosines, 0)
        return _stack_columns(
            *np.zeros((5, sentence_count)),  # placeholders for the features that depend on the draft
            expected_coverage,
            expected_coverage / (expected_coverage.max() or 1),
            expected_coverage / matrix.stem_counts,
            np.concatenate([[0], expected_coverage[:-1]]),
            np.concatenate([expected_coverage[1:], [0]]),
            np.minimum(matrix.word_counts, 80),
            np.log1p(matrix.word_counts),
            matrix.stem_counts / (matrix.word_counts + 1),
            np.log1p(positions),
            positions / sentence_count,
            positions == 0,
            np.log(sentence_count),
            cosines[0],
            cosines.max(axis=1),
            cosines.mean(axis=1),
            np.tril(cosines).sum(axis=0),
            np.tril(cosines).sum(axis=1),
            matrix.incidence @ matrix.title_mask / matrix.stem_counts,
            matrix.incidence @ matrix.idf / matrix.stem_counts,
            matrix.has_quote,
            [text.startswith(QUOTATION_MARKS) for text in matrix.texts],
            ["?" in text for text in matrix.texts],
            [min(text.count(","), 5) for text in matrix.texts],
            self.opener_types == ANAPHOR_OPENER,
            self.opener_types == CONNECTIVE_OPENER,
            self.opener_types == FIRST_PERSON_OPENER,
        )


def _stack_columns(first_column: FloatArray, *other_columns: ArrayLike) -> FloatArray:
    table = np.empty((len(first_column), 1 + len(other_columns)), np.float32)
    for index, column in enumerate((first_column, *other_columns)):
        table[:, index] = column
    return table
