"""Checks each formula of the two papers on an example small enough to compute by hand."""

import pytest

from db.text.document_records import Document, Sentence
from db.text.term_statistics import TermStatistics
from ir.summary.hybrid import combine_hybrid_scores, select_hybrid_sentences
from ir.summary.perssonal import compute_perssonal_scores, select_perssonal_sentences
from ir.summary.popularity import compute_popularity_scores, select_popular_sentences
from ir.summary.selection import compute_dice_similarity
from ir.summary.themes import build_stem_sets, cluster_sentences
from ir.summary.weight import compute_edmundson_scores
from preprocess.pipeline import preprocess_article
from tests.support.quality_metrics import compute_precision_recall, compute_relevancy

EMPTY_STATISTICS = TermStatistics()  # every IDF is 1


def build_document(*lines, title="", nouns=""):
    """Builds a Document with a sentence for each of `lines`, in which every word is its own stem."""
    sentences, start = [], 0
    for line in lines:
        sentences.append(Sentence(start, start + len(line), 0, len(line.split()), line.split()))
        start += len(line) + 1
    spellings = {word: word for line in lines for word in line.split()}
    return Document(title, "\n".join(lines), "xx", sentences, title.split(), spellings, set(nouns.split()), [])


def parse_stem_sets(*lines):
    return [frozenset(line.split()) for line in lines]


def list_positions(sentences):
    return [sentence.position for sentence in sentences]


FLOOD_DOCUMENT = build_document("river floods river towns", "towns rebuild", title="floods", nouns="river towns")


def test_perssonal_equation_2():
    # k1 + k2 + N: river 0 + 2/2 + 0.6, floods 1 + 1/2 + 0, towns 0 + 2/2 + 0.6, rebuild 0 + 1/2 + 0.
    first_score = (1 + 2 / 4) * 1.6 + (1 + 1 / 4) * 1.5 + (1 + 1 / 4) * 1.6
    second_score = (1 + 1 / 2) * 1.6 + (1 + 1 / 2) * 0.5
    assert compute_perssonal_scores(FLOOD_DOCUMENT, {}, min_word_length=5) == pytest.approx([first_score, second_score])


def test_perssonal_equation_1_adds_l_for_each_noun():
    without_nouns, with_nouns = (
        compute_perssonal_scores(FLOOD_DOCUMENT, {}, min_word_length=5, noun_weight=weight)[1] for weight in (0, 1.5)
    )
    assert without_nouns == pytest.approx(1.5 * 1 + 1.5 * 0.5)
    assert with_nouns - without_nouns == pytest.approx(1.5 * 1.5)  # "towns" is the one noun


def test_perssonal_equation_3_multiplies_by_category_weight():
    assert compute_perssonal_scores(FLOOD_DOCUMENT, {"rebuild": 8}, min_word_length=5)[1] == pytest.approx(
        1.5 * 1.6 + 1.5 * 0.5 * 8
    )
    assert list_positions(select_perssonal_sentences(FLOOD_DOCUMENT, EMPTY_STATISTICS, {})) == [0, 1]
    assert list_positions(select_perssonal_sentences(FLOOD_DOCUMENT, EMPTY_STATISTICS, {"rebuild": 8})) == [1, 0]


def test_perssonal_drops_english_words_under_five_letters():
    assert compute_perssonal_scores(build_document("iran vote", "talks iran"), {}, min_word_length=5) == [
        0,
        (1 + 1 / 1) * 1,
    ]
    document = preprocess_article("", "Iran won a big vote. Talks resumed.", "en")
    assert list_positions(select_perssonal_sentences(document, EMPTY_STATISTICS, {})) == [1, 0]


def test_weight_equation_1():
    document = build_document("dam bursts", "dam repairs hardly begun", "dam repairs announced", title="dam bursts")
    # Cue: 0, -1, 1. Thematic (dam 3, repairs 2): 3, 5, 5. Location: 1, 1/2, 1/3. Title: 2, 1, 1.
    assert compute_edmundson_scores(document, EMPTY_STATISTICS) == pytest.approx(
        [0 + 3 / 5 + 1 + 2 / 2, -0.5 + 5 / 5 + 1 / 2 + 1 / 2, 0.5 + 5 / 5 + 1 / 3 + 1 / 2]
    )


def test_similarity_is_dice_coefficient():
    assert compute_dice_similarity(*parse_stem_sets("a b c", "b c d e f")) == 2 * 2 / (3 + 5)
    assert compute_dice_similarity(*parse_stem_sets("", "")) == 0


def test_synonyms_share_a_stem():
    document = preprocess_article("", "They bought a car. He will purchase an automobile. She will buy a house.", "en")
    bought, purchase, buy = build_stem_sets(document)
    assert compute_dice_similarity(bought, purchase) == compute_dice_similarity(purchase, buy) == 0.5


def test_popularity_counts_sentences_at_or_above_threshold():
    # With the first: 2 * 3 / 20 = 0.3 counts, and 2 * 1 / 12 does not.
    assert compute_popularity_scores(parse_stem_sets("a b c d e f g h i j", "a b c k l m n o p q", "d z", "k l")) == [
        1,
        2,
        0,
        1,
    ]


def test_theme_includes_sentences_similar_to_first_pair_intersection():
    # The closest pair shares "a b". The third has "a" (2 / 5). The fourth is similar to the first, but not to "a b".
    assert cluster_sentences(parse_stem_sets("a b c", "a b d", "a x y", "c z", "m n", "m o")) == [
        (0, 1, 2),
        (3,),
        (4, 5),
    ]


def test_theme_node_is_intersection_of_its_stem_sets():
    # "a u v w x" is below the threshold with "a b" (2 / 7), but above it with the theme's shared stem "a" (2 / 6).
    assert cluster_sentences(parse_stem_sets("a b c", "a b d", "a y", "a u v w x")) == [(0, 1, 2, 3)]


def test_popularity_ranks_top_sentence_of_each_theme_first():
    document = build_document("a b c", "a b d", "a x y", "c z", "m n", "m o")
    assert compute_popularity_scores(build_stem_sets(document)) == [3, 2, 2, 1, 1, 1]
    assert list_positions(select_popular_sentences(document, EMPTY_STATISTICS, {})) == [0, 3, 4, 1, 2, 5]


def test_hybrid_is_two_fifths_weight_and_three_fifths_popularity():
    assert combine_hybrid_scores([10, 20, 30], [4, 0, 2]) == pytest.approx([0.6, 0.4 * 0.5, 0.4 + 0.6 * 0.5])


def test_hybrid_breaks_popularity_tie_by_weight():
    document = build_document("a b c", "a b d", title="d")
    assert list_positions(select_popular_sentences(document, EMPTY_STATISTICS, {})) == [0, 1]
    assert list_positions(select_hybrid_sentences(document, EMPTY_STATISTICS, {})) == [1, 0]


def test_relevancy_equation_2():
    reference, selected = {0, 1, 4, 7}, {0, 4, 5}
    assert compute_relevancy(reference, selected) == 2 * 2 / (4 + 3)
    assert compute_precision_recall(reference, selected) == (2 / 3, 2 / 4)
