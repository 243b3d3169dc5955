"""A mute suspends a follow, and a language tag selects the articles in that language."""

import pytest

from db.reading.interests import ReaderInterests, load_reader_interests
from db.users.readers import load_reader_preferences
from tests.support.factories import create_test_article, create_test_feed
from tests.support.reader_actions import change_preferences, list_latest_articles
from tests.support.web_client import SCRIPT_REQUEST_HEADERS


@pytest.mark.parametrize(
    ("interest_type", "followed_field", "muted_field"),
    [("phrase", "topics", "muted_words"), ("category", "categories", "muted_categories")],
)
def test_unmuting_restores_a_follow(reader_client, conn, user_ids, interest_type, followed_field, muted_field):
    def post_choice(query):
        url = f"/choices/{interest_type}?name=science{query}"
        return reader_client.post_form(url, headers=SCRIPT_REQUEST_HEADERS).json()

    for choice in ("follow", "mute", "mute"):
        post_choice(f"&choice={choice}")
    assert load_reader_interests(conn, user_ids.reader) == ReaderInterests(**{muted_field: ["science"]})
    assert post_choice("")["notice"] == "You follow “science” again."
    assert load_reader_interests(conn, user_ids.reader) == ReaderInterests(**{followed_field: ["science"]})
    post_choice("")
    assert load_reader_interests(conn, user_ids.reader) == ReaderInterests()

    # Undoing a follow that replaced a mute must not leave a suspended follow.
    post_choice("&choice=mute")
    reader_client.post_form(post_choice("&choice=follow")["undo"])
    post_choice("")
    assert load_reader_interests(conn, user_ids.reader) == ReaderInterests()


def test_language_tag_or_alias_selects_its_language(conn, user_ids):
    feed_id = create_test_feed(conn)
    article_ids = {code: create_test_article(conn, feed_id, language=code) for code in ("no", "he", "pt", "en")}
    for tag, code in {"nb-NO": "no", "NB": "no", "nn_no": "no", "iw": "he", "pt-BR": "pt", " EN ": "en"}.items():
        change_preferences(conn, user_ids.reader, languages=[tag])
        assert load_reader_preferences(conn, user_ids.reader).languages == [code]
        assert [article.id for article in list_latest_articles(conn, user_ids.reader).items] == [article_ids[code]]
