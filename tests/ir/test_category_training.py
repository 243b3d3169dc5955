import json
import random

import pytest

from db.analysis import category_models
from db.analysis.categories import enqueue_category_refit, list_category_names
from db.analysis.category_models import load_category_model_data, load_category_model_state, load_training_labels
from db.connection import fetch_column, fetch_scalar
from db.errors import DaybriefError
from db.queue.jobs import JobType
from ir.refit import refit_category_model
from presentation.services.actors import COMMAND_LINE
from presentation.services.category_management import (
    MAX_CATEGORY_COUNT,
    correct_article_category,
    create_category,
    discard_category,
)
from tests.support.analysis_harness import BANK_ARTICLE, CUP_FINAL_ARTICLE, list_demo_articles
from tests.support.factories import create_test_feed
from tests.support.feed_actions import change_feed

GARDENING_WORDS = (
    "roses compost seedlings pruning greenhouse tulips mulch weeds bulbs lawn hedges perennials shrubs soil"
)
SENTENCE_TEMPLATE = "This is about the {} and the {}, with some {} too."
PRUNING_ARTICLE = (
    "How to prune roses",
    "Cut roses back before the bulbs flower. Spread compost and mulch on the soil after.",
)


def add_random_articles(pipeline, feed_id, words, article_count=12):
    """Adds `article_count` articles to the feed, built from random samples of `words`."""
    rng = random.Random(0)
    for index in range(article_count):
        sentences = [SENTENCE_TEMPLATE.format(*rng.sample(words.split(), 3)) for _ in range(3)]
        pipeline.add_article(
            " ".join(rng.sample(words.split(), 2)), " ".join(sentences), feed=feed_id, hours=-200 * (index + 1)
        )


def load_model_version(conn):
    return load_category_model_state(conn).version


def test_feed_label_applies_to_its_articles_and_can_be_removed(conn, pipeline):
    feed_id = create_test_feed(conn)
    article_id = pipeline.publish_article(*BANK_ARTICLE, feed=feed_id).article_id
    change_feed(conn, feed_id, viewer_id=None, category="World")
    assert pipeline.publish_article("", "", feed=feed_id).category == "world"
    assert pipeline.load_analysis(article_id).category == "world"
    change_feed(conn, feed_id, viewer_id=None, category="")
    pipeline.run_tiers()
    assert pipeline.load_analysis(article_id).category == "business"
    assert load_category_model_data(conn) is None


def test_correction_applies_immediately_survives_edit_and_trains_model(conn, pipeline):
    article_id = pipeline.publish_article(*BANK_ARTICLE).article_id
    correct_article_category(conn, COMMAND_LINE, article_id, " Politics ")
    assert pipeline.load_analysis(article_id).category == "politics"
    pipeline.edit_article(article_id, BANK_ARTICLE[0], f"{BANK_ARTICLE[1]} Updated.")
    pipeline.run_tiers()
    assert pipeline.load_analysis(article_id).category == "politics"
    assert pipeline.publish_article("Bank raises rates again", BANK_ARTICLE[1], hours=900).category == "politics"
    assert pipeline.publish_article(*CUP_FINAL_ARTICLE).category == "sports"


def test_custom_category_is_learned_without_degrading_others(conn, pipeline):
    def categorise_demo_articles():
        article_ids = [
            pipeline.add_article(article.title, "\n".join(article.paragraphs)) for _, article in list_demo_articles()
        ]
        pipeline.run_tiers()
        return [pipeline.load_analysis(article_id).category for article_id in article_ids]

    add_random_articles(
        pipeline, create_test_feed(conn, category=create_category(conn, COMMAND_LINE, "Gardening")), GARDENING_WORDS, 30
    )
    pipeline.run_tiers()
    assert pipeline.publish_article(*PRUNING_ARTICLE).category == "gardening"
    fine_tuned_categories = categorise_demo_articles()
    conn.execute("DELETE FROM category_models")
    pretrained_categories = categorise_demo_articles()
    assert any(pretrained_categories)
    assert sum(old != new for old, new in zip(pretrained_categories, fine_tuned_categories, strict=True)) <= 1


def test_labels_transfer_to_other_languages(conn, pipeline):
    german = (
        "Rosen im Garten",
        "Blumen und Pflanzen brauchen guten Boden. Gärtner düngen Rasen und Sträucher mit Kompost.",
    )
    french = "Les roses du jardin", "Les fleurs et les plantes aiment un bon sol. Arrachez les herbes de la pelouse."
    german_business = (
        "Börse",
        "Die Aktie stieg, weil der Konzern im Quartal mehr Umsatz und auch mehr Gewinn gemacht hat.",
    )
    add_random_articles(
        pipeline, create_test_feed(conn, category=create_category(conn, COMMAND_LINE, "gardening")), GARDENING_WORDS, 30
    )
    pipeline.run_tiers()
    categories = [pipeline.publish_article(*article).category for article in (german, french, german_business)]
    assert categories == ["gardening", "gardening", "business"]


def test_centroid_method_learns_custom_category(conn, pipeline, monkeypatch):
    monkeypatch.setenv("DAYBRIEF_CATEGORY_METHOD", "centroid")
    add_random_articles(
        pipeline, create_test_feed(conn, category=create_category(conn, COMMAND_LINE, "gardening")), GARDENING_WORDS
    )
    pipeline.run_tiers()
    assert pipeline.publish_article(*PRUNING_ARTICLE).category == "gardening"


def test_private_feed_is_excluded_from_training(conn, pipeline):
    feed_id = create_test_feed(conn, category=create_category(conn, COMMAND_LINE, "gardening"), visibility="private")
    add_random_articles(pipeline, feed_id, GARDENING_WORDS)
    corrected = pipeline.publish_article(*BANK_ARTICLE, feed=feed_id)
    assert corrected.category == "gardening"
    correct_article_category(conn, COMMAND_LINE, corrected.article_id, "sports")
    pipeline.run_tiers()
    assert load_category_model_data(conn) is None


def test_trained_model_is_dropped_when_its_feed_becomes_private(conn, pipeline):
    feed_id = create_test_feed(conn, category=create_category(conn, COMMAND_LINE, "gardening"))
    add_random_articles(pipeline, feed_id, GARDENING_WORDS)
    pipeline.run_tiers()
    assert load_category_model_data(conn)
    change_feed(conn, feed_id, viewer_id=None, visibility="private")
    pipeline.run_tiers()
    assert load_category_model_data(conn) is None


def test_single_new_example_defers_refit(conn, pipeline):
    feed_id = create_test_feed(conn, category="science")
    add_random_articles(pipeline, feed_id, GARDENING_WORDS, 20)
    pipeline.run_tiers()
    version = load_model_version(conn)
    pipeline.publish_article(*PRUNING_ARTICLE, feed=feed_id)
    assert load_model_version(conn) == version
    assert fetch_scalar(conn, "SELECT not_before > now() FROM jobs WHERE job_type = 'refit'")
    add_random_articles(pipeline, feed_id, GARDENING_WORDS, 2)
    pipeline.run_tiers()
    assert load_model_version(conn) > version


def test_refit_yields_to_pending_article_jobs(conn, pipeline, session_factory):
    feed_id = create_test_feed(conn, category="science")
    pipeline.publish_article(*PRUNING_ARTICLE, feed=feed_id)
    version = load_model_version(conn)
    pipeline.add_article(*BANK_ARTICLE, feed=feed_id)
    enqueue_category_refit(conn)
    session = session_factory("ir")
    refit_category_model(session, session.claim_jobs(JobType.REFIT, 1))
    assert load_model_version(conn) == version
    pipeline.run_tiers()
    assert load_category_model_state(conn).example_count == 2


def test_examples_are_capped_and_balanced_across_feeds(conn, pipeline, monkeypatch):
    monkeypatch.setattr(category_models, "MAX_EXAMPLES_PER_CATEGORY", 4)
    small_feed_id, large_feed_id = (
        create_test_feed(conn, category="science"),
        create_test_feed(conn, category="science"),
    )
    add_random_articles(pipeline, small_feed_id, GARDENING_WORDS, 2)
    add_random_articles(pipeline, large_feed_id, GARDENING_WORDS, 9)
    pipeline.run_tiers()
    example_feed_ids = fetch_column(
        conn, "SELECT feed_id FROM articles WHERE id = ANY(%s)", [list(load_training_labels(conn))]
    )
    assert sorted(example_feed_ids) == [small_feed_id, small_feed_id, large_feed_id, large_feed_id]


def test_removing_category_clears_labels_and_recategorises_articles(conn, pipeline):
    predicted, labelled = (
        pipeline.publish_article(*CUP_FINAL_ARTICLE),
        pipeline.publish_article(*BANK_ARTICLE, feed=create_test_feed(conn, category="sports")),
    )
    discard_category(conn, COMMAND_LINE, "sports")
    assert not fetch_column(conn, "SELECT category FROM analyses WHERE category = 'sports'")
    pipeline.run_tiers()
    assert pipeline.load_analysis(predicted.article_id).category != "sports"
    assert not fetch_column(conn, "SELECT id FROM jobs WHERE job_type = 'analyse'")
    assert pipeline.load_analysis(labelled.article_id).category == "business"
    assert not fetch_column(conn, "SELECT id FROM feeds WHERE category IS NOT NULL")


@pytest.mark.parametrize("name", ["", " ", "x" * 31, "a/b", "<b>", "=1+1", "a\x00"])
def test_invalid_category_name_is_rejected(conn, name):
    with pytest.raises(DaybriefError, match="name has 1 to 30"):
        create_category(conn, COMMAND_LINE, name)


def test_category_count_has_lower_and_upper_limit(conn):
    for name in list_category_names(conn)[1:]:
        discard_category(conn, COMMAND_LINE, name)
    with pytest.raises(DaybriefError, match="only category"):
        discard_category(conn, COMMAND_LINE, "business")
    for index in range(MAX_CATEGORY_COUNT - 1):
        create_category(conn, COMMAND_LINE, f"topic {index}")
    with pytest.raises(DaybriefError, match="at most"):
        create_category(conn, COMMAND_LINE, "one more")


def test_category_commands_add_correct_list_and_reject_unknown_name(pipeline, cli):
    pipeline.publish_article(*BANK_ARTICLE, url="https://herald.invalid/rates")
    cli("categories", "add", "Money matters")
    cli("categories", "correct", "https://herald.invalid/rates", "money matters")
    rows = [json.loads(line) for line in cli("categories", "list", "--json").stdout.splitlines()]
    assert {"name": "money matters", "articles": 1, "feeds": 0, "corrections": 1} in rows
    assert "Choose from: business, " in cli("categories", "remove", "sprots", status=1).stderr
