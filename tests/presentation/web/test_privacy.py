"""A feed's private data stays hidden after the feed or its owner is deleted."""

import re

import pytest

from db.connection import fetch_column, fetch_scalar
from db.feeds.feeds import list_feeds
from db.feeds.removal import delete_feed
from db.reading.reactions import record_reaction
from db.reading.withheld_stars import list_withheld_stars
from db.users.api_tokens import rotate_atom_secret
from presentation.services.accounts.user_accounts import remove_account
from tests.support.factories import create_test_article, create_test_digest, create_test_feed
from tests.support.feed_actions import add_feed, change_feed


@pytest.fixture
def formerly_shared_ids(conn, user_ids):
    """The feed id and article id of a shared feed that was then made private.

    The reader and the owner have each starred the article and have it in a digest.
    """
    feed_id = create_test_feed(conn, "Hushed Bulletin", owner_id=user_ids.operator)
    article_id = create_test_article(conn, feed_id, "Merger agreed", "Hushed talks ended today.")
    for user_id in (user_ids.reader, user_ids.operator):
        create_test_digest(conn, user_id, [article_id])
        record_reaction(conn, user_id, article_id, "star", fetch_scalar(conn, "SELECT now()"))
    change_feed(conn, feed_id, visibility="private")
    return feed_id, article_id


def find_pages_showing_article(client_factory, conn, user_id, article_id):
    client = client_factory(conn, user_id)
    atom_path = f"/atom/{rotate_atom_secret(conn, user_id)}"
    paths = {"today": "/", "export": "/settings/export", "atom": atom_path, "article": f"/articles/{article_id}"}
    url = fetch_scalar(conn, "SELECT url FROM articles WHERE id = %s", [article_id]) or "no URL"
    return {name for name, path in paths.items() if re.search(f"Hushed talks|{url}", client.get(path).text)}


def test_feed_made_private_stays_hidden_after_deletion(client_factory, conn, user_ids, formerly_shared_ids):
    feed_id, article_id = formerly_shared_ids
    assert find_pages_showing_article(client_factory, conn, user_ids.reader, article_id) == set()
    delete_feed(conn, feed_id)
    assert find_pages_showing_article(client_factory, conn, user_ids.reader, article_id) == set()
    assert find_pages_showing_article(client_factory, conn, user_ids.operator, article_id) == {
        "today",
        "export",
        "atom",
        "article",
    }


@pytest.mark.parametrize("is_feed_deleted", [False, True])
def test_only_starred_headlines_of_private_feed_outlive_owners_account(
    client_factory, conn, user_ids, formerly_shared_ids, is_feed_deleted
):
    feed_id, article_id = formerly_shared_ids
    if is_feed_deleted:
        delete_feed(conn, feed_id)
    remove_account(conn, user_ids.operator)
    assert fetch_column(conn, "SELECT html FROM articles UNION SELECT html FROM article_revisions") == [""]
    assert [star.title for star in list_withheld_stars(conn, user_ids.reader)] == ["Merger agreed"]
    assert find_pages_showing_article(client_factory, conn, user_ids.reader, article_id) == set()


def test_deleted_operators_shared_feeds_transfer_to_admins_without_secret_urls(conn, user_ids):
    for url in ("a.invalid/feed", "b.invalid/feed?key=s3cretive"):
        add_feed(conn, url, owner_id=user_ids.operator)
    remove_account(conn, user_ids.operator)
    actual = [(feed.url, feed.is_owned) for feed in list_feeds(conn, user_ids.admin)]
    assert actual == [("https://a.invalid/feed", True), ("https://b.invalid/feed?key=***", True)]
