import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.text.document_records import Document, Sentence
from db.text.term_statistics import TermStatistics, load_prior_statistics
from ir.analyser import ArticleAnalyser
from ir.categories.centroid import build_centroids, compute_centroid_scores, compute_k3_weights, count_category_nouns
from ir.categories.decision import LINEAR_CONFIDENCE_THRESHOLD, is_confident_prediction, select_category
from ir.categories.model import CategoryModel, load_pretrained_category_model
from ir.categories.sections import extract_section_categories
from ir.categories.term_table import TermTable
from ir.keywords import compute_keyword_weights
from ir.summary.methods import summarise_document
from preprocess.pipeline import preprocess_article
from tests.support.analysis_harness import BANK_ARTICLE, CUP_FINAL_ARTICLE
from training.least_squares import SparseTermMatrix, fit_ridge_regression

CATEGORY_NAMES = ["politics", "sports"]


def to_float_array(*values):
    return np.array(values, np.float32)


def build_document(**frequencies):
    stems = [stem for stem, count in frequencies.items() for _ in range(count)]
    return Document(
        "", "", "en", [Sentence(0, 0, 0, len(stems), stems)], [], {stem: stem for stem in stems}, set(stems), []
    )


def predict_category(title, text, method="linear", sections=()):
    document = preprocess_article(title, text)
    return (
        ArticleAnalyser(load_pretrained_category_model(), method)
        .analyse(document, load_prior_statistics(document.language), sections)
        .category
    )


def test_centroid_score_matches_paper_tables():
    # (4, 7) against (0, 90). The category's other nouns do not count.
    centroids = TermTable(["en:minist", "en:parliament"], to_float_array([90, 0], [500, 0]))
    assert compute_centroid_scores(centroids, build_document(sharia=4, minist=7)) == pytest.approx(
        [7 / math.sqrt(65), 0]
    )


def test_noun_represents_only_category_with_majority_share():
    nouns = TermTable(["en:vote", "en:year", "en:goal"], to_float_array([6, 0, 0], [4, 4, 4], [0, 6, 6.5]))
    assert build_centroids(nouns).values.tolist() == [[6, 0, 0], [0, 0, 0], [0, 0, 6.5]]


def test_k3_is_one_plus_category_share_of_noun():
    # "vote" is 3/4 of the first category and 1/4 of the second, though the second is the larger.
    nouns = TermTable(["en:vote", "en:goal"], to_float_array([3, 10], [1, 30]))
    assert compute_k3_weights(nouns) == [{"vote": 1.75}, {"goal": 1.75}]


def test_only_nouns_are_counted():
    document = build_document(vote=3, win=5)
    document.nouns.remove("win")
    nouns = count_category_nouns([(document, "politics")], CATEGORY_NAMES)
    assert (nouns.terms, nouns.values.tolist()) == (["en:vote"], [[3, 0]])


def test_ridge_regression_matches_closed_form():
    # One term in two examples with sample weights 1 and 2, with targets 1 and 0: 1 / (1 + 2 + penalty).
    features = SparseTermMatrix([("en", {"vote": 1}), ("en", {"vote": 1})])
    weights = fit_ridge_regression(features, to_float_array([1], [0]), to_float_array(1, 2), penalty=1)
    assert weights.item() == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("scores", "expected"), [((0.5, 0.38), True), ((0.49, 0), False), ((0.9, 0.8), False), ((0.6,), True)]
)
def test_confidence_uses_paper_thresholds(scores, expected):
    assert is_confident_prediction(to_float_array(*scores)) is expected


@pytest.mark.parametrize(
    ("first_scores", "fallback_scores", "expected"),
    [
        ((0.7, 0.1), (0, 0.9), "politics"),
        ((0.45, 0.1), (0, 0.9), "sports"),
        ((0.45, 0.1), (0.4, 0.45), "politics"),
        ((0, 0), (0, 0), None),
    ],
)
def test_fallback_scores_apply_only_if_confident_and_first_scores_are_not(first_scores, fallback_scores, expected):
    assert (
        select_category(
            CATEGORY_NAMES,
            to_float_array(*first_scores),
            lambda: to_float_array(*fallback_scores),
            confidence_threshold=0,
        )
        == expected
    )


def test_fallback_scores_are_computed_from_summary():
    text = "The vote was close. The vote was late. The vote was long. A goal came. A goal went. A goal fell."
    document = preprocess_article("", text, "en")
    nouns = TermTable(["en:vote", "en:goal"], to_float_array([9, 0], [0, 9]))
    analyser = ArticleAnalyser(CategoryModel(CATEGORY_NAMES, nouns, nouns), "centroid")
    sentences = summarise_document(document, TermStatistics(), "lead")
    keywords, vector = compute_keyword_weights(document, TermStatistics()), to_float_array()
    assert analyser.categorise(document, TermStatistics(), keywords, vector, sentences[:3]) == "politics"
    assert analyser.categorise(document, TermStatistics(), keywords, vector, sentences[3:]) == "sports"


def test_perssonal_summary_uses_k3_weights():
    document = preprocess_article(*CUP_FINAL_ARTICLE)
    analysis = ArticleAnalyser(load_pretrained_category_model(), summary_method="perssonal").analyse(
        document, load_prior_statistics("en")
    )
    assert analysis.sentences == summarise_document(
        document, load_prior_statistics("en"), "perssonal", load_pretrained_category_model().k3_weights["sports"]
    )
    assert analysis.sentences != summarise_document(document, load_prior_statistics("en"), "perssonal")


@pytest.mark.parametrize("method", ["linear", "centroid"])
def test_pretrained_model_categorises_unambiguous_articles(method):
    assert predict_category(*BANK_ARTICLE, method) == "business"
    assert predict_category(*CUP_FINAL_ARTICLE, method) == "sports"


def test_very_short_item_is_categorised_only_by_section():
    assert [predict_category(*article) for article in (("", ""), ("v2.1.0", "Fixes."))] == [None, None]
    assert predict_category("Rovers", "", sections={"sports"}) == "sports"


@pytest.mark.parametrize(
    ("title", "text", "expected"),
    [
        (
            "Die Mannschaft gewinnt das Finale",
            "Der Torwart hielt am Sonntag zwei Elfmeter, und die Fans feierten.",
            "sports",
        ),
        ("Банк повысил ставку", "Инфляция растет, и акции компаний на бирже упали после решения банка.", "business"),
        ("新疫苗开始临床试验", "医生表示，这种疫苗可以保护患者免受病毒感染，医院正在招募志愿者。", "health"),
        (
            "Actor held over rape claim",
            "Police questioned him after a woman reported an attack. He denies it.",
            "crime",
        ),
        ("Fan stabbed near stadium", "A man was attacked with a knife on Friday. Police have two suspects.", "crime"),
        ("Seaside hotel reopens", "Guests will find forty new rooms, a spa and a restaurant on the roof.", "lifestyle"),
    ],
)
def test_pretrained_model_covers_other_languages_crime_and_lifestyle(title, text, expected):
    assert predict_category(title, text) == expected


@pytest.mark.parametrize(("scores", "expected"), [((0.25, 0.24), None), ((0.25, 0.1), "politics"), ((0.1, 0), None)])
def test_low_score_requires_large_margin(scores, expected):
    assert (
        select_category(
            CATEGORY_NAMES, to_float_array(*scores), lambda: to_float_array(0, 0), LINEAR_CONFIDENCE_THRESHOLD
        )
        == expected
    )


@pytest.mark.parametrize(
    ("url", "tags", "expected"),
    [
        ("https://news.invalid/sport/football/123", [], {"sports"}),
        ("https://sport.news.invalid/123", [], {"sports"}),
        ("https://news.invalid/world-news/2026/rain/", [], {"world"}),
        ("https://sport.invalid/2026/science?from=/tech/", [], set()),
        ("http://[", [" Wirtschaft", "Home gardening"], {"business", "home gardening"}),
        (None, ["health"], set()),
    ],
)
def test_sections_are_extracted_from_url_and_tags(url, tags, expected):
    assert (
        extract_section_categories(
            url, tags, ["business", "home gardening", "science", "sports", "technology", "world"]
        )
        == expected
    )


TERM_ROWS = st.dictionaries(st.text("abé:中", min_size=1), st.tuples(*[st.integers(-99, 99)] * 2), max_size=5)


@given(TERM_ROWS, TERM_ROWS)
def test_deserialised_models_add_by_term_and_category_name(base_rows, added_rows):
    def build_reloaded_model(names, rows):
        table = TermTable(list(rows), to_float_array(*rows.values()).reshape(-1, 2))
        return CategoryModel.from_bytes(CategoryModel(names, table, table).to_bytes())

    total = (
        build_reloaded_model(CATEGORY_NAMES, base_rows) + build_reloaded_model(["sports", "removed"], added_rows)
    ).weights
    assert set(total.terms) == base_rows.keys() | added_rows.keys()
    for row, term in enumerate(total.terms):
        politics, sports = base_rows.get(term, (0, 0))
        assert total.values[row].tolist() == [politics, sports + added_rows.get(term, (0, 0))[0]]
