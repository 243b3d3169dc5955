"""Bouras and Tsogkas, "Improving Text Summarization Using Noun Retrieval Techniques", 3.3.

    W = sum over the sentence's keywords of (1 + relative frequency in the sentence) * (k1 + k2 + N) * k3

The paper refers to an earlier one for the scales of k1 and k2. Here k1 is 1 for a title word, and k2 is a keyword's
frequency divided by the article's highest keyword frequency.
"""

from collections import Counter

from db.text.document_records import Document
from db.text.term_statistics import TermStatistics
from ir.summary.selection import CategoryWeights, ScoredSentence, rank_sentences

PERSSONAL_TITLE_WEIGHT = 1.0  # k1
PERSSONAL_NOUN_WEIGHT = 0.6  # L
PERSSONAL_MIN_WORD_LENGTHS = {"en": 5}  # letters; the paper sets it for English only


def select_perssonal_sentences(
    document: Document, statistics: TermStatistics, category_weights: CategoryWeights
) -> list[ScoredSentence]:
    return rank_sentences(
        compute_perssonal_scores(
            document, category_weights, min_word_length=PERSSONAL_MIN_WORD_LENGTHS.get(document.language, 1)
        )
    )


def compute_perssonal_scores(
    document: Document,
    category_weights: CategoryWeights,
    *,
    min_word_length: int,
    noun_weight: float = PERSSONAL_NOUN_WEIGHT,
) -> list[float]:
    frequencies = {
        stem: frequency
        for stem, frequency in document.stem_frequencies.items()
        if len(document.stem_spellings[stem]) >= min_word_length
    }
    max_frequency = max(frequencies.values(), default=1)
    title_stems = set(document.title_stems)
    weights = {
        stem: (
            PERSSONAL_TITLE_WEIGHT * (stem in title_stems)
            + frequency / max_frequency
            + noun_weight * (stem in document.nouns)
        )
        * category_weights.get(stem, 1)
        for stem, frequency in frequencies.items()
    }

    def score_sentence(stems: list[str]) -> float:
        return sum((1 + count / len(stems)) * weights[stem] for stem, count in Counter(stems).items())

    return [score_sentence([stem for stem in sentence.stems if stem in frequencies]) for sentence in document.sentences]
