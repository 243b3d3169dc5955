"""The scorer of Bouras and Tsogkas (3.2): the cosine between an article's keywords and each category's nouns."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from db.text.document_records import Document
from ir.categories.term_table import TermTable, build_term_key
from nlp.vectors import FloatArray

MIN_CATEGORY_SHARE = 0.5  # of a noun's occurrences, for the noun to represent a category
MIN_NOUN_FREQUENCY = 3
MAX_NOUN_FREQUENCY = 60_000  # fits in a float16
MAX_NOUN_COUNT = 20_000


def count_category_nouns(
    labelled_documents: Iterable[tuple[Document, str]], category_names: Sequence[str]
) -> TermTable:
    counts: dict[str, Counter[str]] = {name: Counter() for name in category_names}
    for document, category in labelled_documents:
        # In a language without a tagger, every stem counts as a noun.
        nouns = [stem for stem in document.stem_spellings if stem in document.nouns] or document.stem_spellings
        counts[category].update(
            {build_term_key(document.language, stem): document.stem_frequencies[stem] for stem in nouns}
        )
    totals: Counter[str] = sum(counts.values(), Counter())
    terms = [noun for noun, total in totals.most_common(MAX_NOUN_COUNT) if total >= MIN_NOUN_FREQUENCY]
    values = np.array([[counts[name][noun] for name in category_names] for noun in terms], np.float32)
    return TermTable(terms, np.minimum(values, MAX_NOUN_FREQUENCY).reshape(len(terms), len(category_names)))


def _compute_category_shares(noun_counts: TermTable) -> FloatArray:
    """Returns each category's share of each noun, normalised by category size, or 0 below MIN_CATEGORY_SHARE."""
    rates = noun_counts.values / np.maximum(noun_counts.values.sum(axis=0), 1)
    shares = rates / np.maximum(rates.sum(axis=1, keepdims=True), 1e-12)
    return np.asarray(np.where(shares >= MIN_CATEGORY_SHARE, shares, 0), np.float32)


def build_centroids(noun_counts: TermTable) -> TermTable:
    """Builds each category's centroid: the counts of the nouns that are frequent in it and rare elsewhere."""
    return TermTable(noun_counts.terms, noun_counts.values * (_compute_category_shares(noun_counts) > 0))


def compute_k3_weights(noun_counts: TermTable) -> list[dict[str, float]]:
    """Returns each category's k3 weights by stem: 1 plus the category's share of the stem's occurrences."""
    stems = [noun_term.partition(":")[2] for noun_term in noun_counts.terms]
    return [
        {stems[row]: 1 + float(shares[row]) for row in shares.nonzero()[0]}
        for shares in _compute_category_shares(noun_counts).T
    ]


def compute_centroid_scores(centroids: TermTable, document: Document) -> FloatArray:
    """Returns the cosine with each centroid over the stems of `document` only, as in the paper's tables 1 and 2."""
    frequencies = {build_term_key(document.language, stem): count for stem, count in document.stem_frequencies.items()}
    matched_frequencies, centroid_rows = centroids.lookup_rows(frequencies)
    norms = np.linalg.norm(list(frequencies.values())) * np.linalg.norm(centroid_rows, axis=0)
    return np.asarray(matched_frequencies @ centroid_rows / np.maximum(norms, 1e-9), np.float32)
