import pytest

from db.clock import load_database_time
from presentation.digest.builder import build_digest_preview
from presentation.digest.digest_views import get_latest_digest
from tests.support.digest_harness import get_lead_ids, store_digest_preview
from tests.support.factories import (
    create_test_article,
    create_test_digest,
    create_test_feed,
    create_test_item,
    create_test_user,
    get_article_story_id,
)
from tests.support.reader_actions import (
    change_category_choice,
    change_feed_choice,
    change_phrase_choice,
    change_preferences,
    list_latest_articles,
    search_articles,
)


def get_listed_article_ids(conn, user_id):
    return {article.id for article in list_latest_articles(conn, user_id, limit=100).items}


def get_digest_article_ids(conn, user_id):
    return {article.id for story in get_latest_digest(conn, user_id).stories for article in story.articles}


PHRASE_CASES = [
    ("election", "en", "The elections are near.", "An electric car."),
    ("Wahl", "de", "Die Wahlen sind vorbei.", "Der Wal schwimmt."),
    ("interest rate", "en", "Interest rates rose.", "The rate of interest rose."),
    ("Will Smith", "en", "A film with Will Smith’s son.", "John Smith will speak."),
    ("WHO", "en", "The WHO warned of flu.", "The man who warned of flu."),
    ("C++", "en", "It is written in C++, they said.", "Vitamin C helps."),
    ("AT&T", "en", "Shares of AT&T fell.", "A T shirt."),
    ("McDonald's", "en", "McDonald’s raised prices.", "Burgers cost more."),
    ("地震", "ja", "東京で地震がありました。", "東京で雨が降りました。"),
    ("C#", "ja", "これはC#で書かれた。", "これはCで書かれた。"),
    ("Pele", "en", "Pelé scored.", "Pelican scored."),
    ("Nestlé", "en", "Nestle sold it.", "A nest was sold."),
    ("député", "fr", "Les députées votent.", "Le dépôt ferme."),
    ("covid 19", "en", "COVID-19 spread.", "Covid killed 19."),
    ("out of touch", "en", "They are out of touch.", "A touching film."),
    ("US", "en", "The U.S. agreed.", "They told us."),
    ("Quuxcorp", "en", "The hearing went on. " * 5000 + "He named Quuxcorp.", "He named nobody."),
    ("a|b) & !(c:*", "en", "Type a|b) & !(c:* there.", "Plan b or c."),
]


def test_muted_phrase_hides_only_matching_articles(conn):
    feed_id = create_test_feed(conn)
    for phrase, language, matching_text, other_text in PHRASE_CASES:
        user_id = create_test_user(conn)
        matching_id, other_id = (
            create_test_article(conn, feed_id, text=text, language=language) for text in (matching_text, other_text)
        )
        create_test_digest(conn, user_id, [matching_id, other_id])
        change_phrase_choice(conn, user_id, phrase, "mute")
        change_preferences(conn, user_id, length=50)
        preview = build_digest_preview(conn, user_id, load_database_time(conn))
        assert set(get_lead_ids(preview)) & {matching_id, other_id} == {other_id}, phrase
        assert get_listed_article_ids(conn, user_id) & {matching_id, other_id} == {other_id}, phrase
        assert get_digest_article_ids(conn, user_id) == {other_id}, phrase
        hits = search_articles(conn, create_test_user(conn), f'"{phrase}"').items
        assert {hit.article.id for hit in hits} & {matching_id, other_id} == {matching_id}, phrase


@pytest.mark.parametrize("pruned", [False, True])
def test_every_mute_type_applies_to_a_stored_digest_and_is_reversible(conn, pruned):
    user_id, feed_id, muted_feed_id = create_test_user(conn), create_test_feed(conn), create_test_feed(conn)
    unmuted_id = create_test_article(conn, feed_id)
    article_ids = [
        unmuted_id,
        create_test_article(conn, muted_feed_id, story=get_article_story_id(conn, unmuted_id)),
        create_test_article(conn, feed_id, category="sports"),
        create_test_article(conn, feed_id, language="fr"),
        create_test_article(conn, feed_id, "Royal wedding"),
    ]
    create_test_digest(conn, user_id, article_ids)
    if pruned:
        conn.execute("DELETE FROM articles WHERE id <> %s", [unmuted_id])

    change_feed_choice(conn, user_id, muted_feed_id, "mute")
    change_category_choice(conn, user_id, "sports", "mute")
    change_phrase_choice(conn, user_id, "weddings", "mute")
    change_preferences(conn, user_id, languages=["en"])
    assert get_listed_article_ids(conn, user_id) == get_digest_article_ids(conn, user_id) == {unmuted_id}

    change_feed_choice(conn, user_id, muted_feed_id, None)
    change_category_choice(conn, user_id, "sports", None)
    change_phrase_choice(conn, user_id, "Weddings", None)
    change_preferences(conn, user_id, languages=[])
    assert get_digest_article_ids(conn, user_id) == set(article_ids)


def test_muted_feed_does_not_hide_an_article_listed_by_another_feed(conn):
    user_id, aggregator_feed_id, blog_feed_id = create_test_user(conn), create_test_feed(conn), create_test_feed(conn)
    create_test_item(conn, blog_feed_id, article_id := create_test_article(conn, aggregator_feed_id))
    change_feed_choice(conn, user_id, aggregator_feed_id, "mute")
    assert get_listed_article_ids(conn, user_id) == {article_id}


def test_muting_the_lead_outlet_promotes_the_next_article_and_recounts_outlets(conn):
    user_id, feed_ids = create_test_user(conn), [create_test_feed(conn, name) for name in ("Herald", "Post", "Wire")]
    lead_id = create_test_article(conn, feed_ids[0], "Ferry sinks", "The Herald saw it.")
    for feed_id, title in zip(feed_ids[1:], ("Ferry lost", "Ferry gone"), strict=True):
        create_test_article(conn, feed_id, title, f"{title} at sea.", story=get_article_story_id(conn, lead_id))
    store_digest_preview(conn, user_id)

    def list_story_fields():
        return [
            (story.headline, story.summary, story.reason, len(story.articles))
            for story in get_latest_digest(conn, user_id).stories
        ]

    assert list_story_fields() == [("Ferry sinks", ["The Herald saw it."], "Covered by 3 outlets", 3)]
    change_feed_choice(conn, user_id, feed_ids[0], "mute")
    assert list_story_fields() == [("Ferry lost", ["Ferry lost at sea."], "Covered by 2 outlets", 2)]
    assert {article.outlets for article in list_latest_articles(conn, user_id).items} == {2}
    change_phrase_choice(conn, user_id, "ferry", "mute")
    assert list_story_fields() == []
