"""A star keeps the revision that the reader saw, and a merged article's id leads to the survivor."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from crawler.jobs.entry_import import clean_import_entries, store_import_entries
from db.connection import fetch_column, fetch_scalar
from db.export import iter_exported_articles
from db.feeds.deduplication import merge_duplicates
from db.feeds.merged_articles import resolve_article_id
from db.feeds.pictures import enqueue_picture_fetches, load_lead_pictures
from db.feeds.removal import delete_feed
from db.feeds.retention import delete_unstarred_articles
from db.feeds.revisions import delete_unused_revisions, preserve_starred_revision
from db.queue.jobs import Priority
from db.reading.imports import ImportEntry
from db.reading.reactions import delete_reaction, export_reactions, mark_articles_unread, record_reaction
from db.reading.visible_articles import (
    find_article_body,
    is_article_visible,
    load_article_list_items,
    load_full_articles,
)
from db.reading.withheld_stars import list_withheld_stars
from tests.support.briefing_factories import create_test_watch
from tests.support.factories import (
    create_test_article,
    create_test_feed,
    create_test_item,
    create_test_picture,
    create_test_user,
    insert_row,
)
from tests.support.feed_actions import change_feed
from tests.support.mock_sites import build_rss_item, generate_article_text

NOW = datetime.now(UTC)
FULL_TEXT = generate_article_text("ferry", 1)
IMPORT_ENTRY = ImportEntry(
    place="Item 1",
    title="Ferry returns",
    url="https://gazette.invalid/ferry",
    html="<p>The ferry is back.</p>",
    published="2020-05-01T10:00:00Z",
    author="",
    outlet="Invented Gazette",
    tags=[],
    enclosure="",
    enclosure_type="",
    comments="",
    starred=True,
    read=None,
    outlet_url="https://gazette.invalid/",
)


@pytest.fixture
def user_id(conn):
    return create_test_user(conn)


@pytest.fixture
def post_publisher(site, crawl_runner):
    """A function that makes a full-text feed list one post, polls it, and returns the article's id."""

    def publish_post(title, text):
        site.items = [build_rss_item(title, f"{site.base_url}/ferry", guid="1", text=text)]
        [article] = crawl_runner(site.feed_url, feed_text_only=True)
        return article.id

    return publish_post


def count_revisions(conn):
    return fetch_scalar(conn, "SELECT count(*) FROM article_revisions")


def create_duplicates(conn, count=2, **columns):
    """Inserts articles that `merge_duplicates` will merge, each in its own feed."""
    columns |= {"url": "https://gazette.invalid/ferry", "page_key": 1}
    return [create_test_article(conn, create_test_feed(conn), "Ferry", FULL_TEXT, **columns) for _ in range(count)]


def import_entries(conn, user_id, *entries):
    result = store_import_entries(conn, user_id, clean_import_entries(entries)[0])
    return result.added_count, result.existing_count


def test_star_keeps_its_text_and_offers_the_later_edit(conn, user_id, post_publisher):
    article_id = post_publisher("Ferry returns", FULL_TEXT)
    record_reaction(conn, user_id, article_id, "star", NOW)
    assert count_revisions(conn) == 0
    assert not find_article_body(conn, user_id, article_id).has_later_edit

    post_publisher("Removed", "This post has been removed")
    post_publisher("Removed", "This post has been removed for good")
    body = find_article_body(conn, user_id, article_id)
    assert (body.title, body.text, body.has_later_edit) == ("Ferry returns", FULL_TEXT, True)
    [full_article] = load_full_articles(conn, user_id, [article_id])
    assert (full_article.title, full_article.html) == ("Ferry returns", body.html)
    assert export_reactions(conn, user_id)[0]["title"] == "Ferry returns"
    latest_body = find_article_body(conn, user_id, article_id, use_latest_revision=True)
    assert latest_body.text == "This post has been removed for good"
    assert find_article_body(conn, create_test_user(conn), article_id) == latest_body._replace(has_later_edit=False)
    assert count_revisions(conn) == 1

    delete_reaction(conn, user_id, article_id, "star")
    delete_unused_revisions(conn)
    assert find_article_body(conn, user_id, article_id).title == "Removed"
    assert count_revisions(conn) == 0


def test_list_item_and_pictures_are_those_of_the_starred_revision(conn, user_id):
    article_id = create_test_article(conn, create_test_feed(conn), "Ferry", image_url="https://a.invalid/1.jpg")
    record_reaction(conn, user_id, article_id, "star", NOW)
    expected = load_article_list_items(conn, user_id, [article_id], include_summaries=True)
    preserve_starred_revision(conn, article_id)
    conn.execute("UPDATE articles SET title = 'Removed', html = '', text = '', url = NULL, image_url = NULL")
    conn.execute("UPDATE analyses SET sentences = '[]', word_count = 0")
    assert load_article_list_items(conn, user_id, [article_id], include_summaries=True) == expected
    assert list(enqueue_picture_fetches(conn, article_id, Priority.URGENT)) == ["https://a.invalid/1.jpg"]


def test_star_keeps_the_name_of_its_removed_feed(conn, user_id):
    feed_id = create_test_feed(conn, "Invented Gazette")
    article_id = create_test_article(conn, feed_id)
    record_reaction(conn, user_id, article_id, "star", NOW)
    delete_feed(conn, feed_id)
    assert load_article_list_items(conn, user_id, [article_id])[0].outlet == "Invented Gazette"
    assert load_full_articles(conn, user_id, [article_id])[0].source_name == "Invented Gazette"


def test_deletion_skips_an_article_starred_after_it_was_listed(conn, user_id):
    starred_id, other_id = (create_test_article(conn, create_test_feed(conn)) for _ in range(2))
    record_reaction(conn, user_id, starred_id, "star", NOW)
    delete_unstarred_articles(conn, [starred_id, other_id])
    assert fetch_column(conn, "SELECT id FROM articles") == [starred_id]
    assert fetch_column(conn, "SELECT subject_id FROM jobs WHERE job_type = 'words'") == [starred_id]


def test_star_on_a_feed_made_private_keeps_only_its_headline(conn, user_id):
    feed_id = create_test_feed(conn, "Bulletin", owner_id=create_test_user(conn, role="operator"))
    article_id = create_test_article(conn, feed_id, "Merger agreed", FULL_TEXT)
    record_reaction(conn, user_id, article_id, "star", NOW)
    change_feed(conn, feed_id, visibility="private")
    [star] = list_withheld_stars(conn, user_id)
    assert (star.article_id, star.title, star.source_name) == (article_id, "Merger agreed", "Bulletin")
    assert find_article_body(conn, user_id, article_id) is None
    assert export_reactions(conn, user_id)[0]["url"] is None

    change_feed(conn, feed_id, visibility="shared")
    assert list_withheld_stars(conn, user_id) == []
    assert find_article_body(conn, user_id, article_id).text == FULL_TEXT

    change_feed(conn, feed_id, visibility="private")
    delete_feed(conn, feed_id)
    assert list_withheld_stars(conn, user_id) == [star]
    assert fetch_column(conn, "SELECT html FROM articles UNION SELECT html FROM article_revisions") == [""]
    assert list(iter_exported_articles(conn)) == []


def test_owners_star_follows_the_copy_of_their_private_feed(conn, user_id):
    owner_id = create_test_user(conn, role="operator")
    feed_id = create_test_feed(conn, owner_id=owner_id)
    article_id = create_test_article(conn, feed_id)
    create_test_item(conn, create_test_feed(conn), article_id)
    for star_holder_id in (owner_id, user_id):
        record_reaction(conn, star_holder_id, article_id, "star", NOW)
    change_feed(conn, feed_id, visibility="private")
    query = "SELECT user_id, scope FROM reactions JOIN articles a ON a.id = article_id"
    assert dict(conn.execute(query)) == {owner_id: feed_id, user_id: 0}


def test_merged_id_leads_to_the_survivor_with_all_references(conn, user_id):
    original_id, middle_id, duplicate_id = create_duplicates(conn, 3)
    conn.execute("UPDATE articles SET page_key = 2 WHERE id = %s", [original_id])
    create_test_picture(conn, duplicate_id)
    conn.execute("UPDATE articles SET image_url = 'https://pictures.invalid/1.jpg'")
    record_reaction(conn, user_id, duplicate_id, "star", NOW)
    mark_articles_unread(conn, user_id, [duplicate_id])
    watch_id = create_test_watch(conn, user_id, name="Ferry").id
    insert_row(conn, "alerts", watch_id=watch_id, article_id=duplicate_id, is_notified=True)

    merge_duplicates(conn, [duplicate_id])
    conn.execute("UPDATE articles SET page_key = 1")
    merge_duplicates(conn, [middle_id])

    assert resolve_article_id(conn, duplicate_id) == resolve_article_id(conn, middle_id) == original_id
    for table in ("reactions", "unread_overrides", "profile_signals", "alerts", "pictures"):
        assert fetch_column(conn, t"SELECT article_id FROM {table:i}") == [original_id], table
    assert [item.id for item in load_article_list_items(conn, user_id, [duplicate_id, middle_id])] == [original_id]
    assert [article.id for article in load_full_articles(conn, user_id, [duplicate_id])] == [original_id]
    assert is_article_visible(conn, user_id, duplicate_id)
    assert find_article_body(conn, user_id, duplicate_id).text == FULL_TEXT
    assert load_lead_pictures(conn, [duplicate_id])[duplicate_id].is_stored
    delete_reaction(conn, user_id, duplicate_id, "star")
    assert record_reaction(conn, user_id, duplicate_id, "more", NOW)
    assert conn.execute("SELECT article_id, reaction_type FROM reactions").fetchall() == [(original_id, "more")]


def test_merge_keeps_both_stars_of_one_reader(conn, user_id):
    original_id, *starred_ids = create_duplicates(conn, 3)
    for article_id in starred_ids:
        record_reaction(conn, user_id, article_id, "star", NOW)
    merge_duplicates(conn, starred_ids)
    assert fetch_column(conn, "SELECT article_id FROM reactions ORDER BY 1") == [original_id, starred_ids[1]]


@pytest.mark.parametrize("is_backfill", [False, True])
def test_merge_checks_the_survivor_against_watches(conn, user_id, is_backfill):
    original_id, duplicate_id = create_duplicates(conn, is_backfill=is_backfill)
    create_test_watch(conn, user_id, name="Ferry", webhook_url="https://hooks.invalid/")
    merge_duplicates(conn, [duplicate_id])
    assert fetch_column(conn, "SELECT article_id FROM alerts") == ([] if is_backfill else [original_id])


def test_imported_star_keeps_its_real_source(conn, user_id):
    import_entries(conn, user_id, IMPORT_ENTRY)
    [article] = load_full_articles(conn, user_id, fetch_column(conn, "SELECT id FROM articles"))
    assert (article.source_name, article.source_url) == ("Invented Gazette", "https://gazette.invalid/")
    assert fetch_column(conn, "SELECT source_type FROM feeds") == ["saved"]


def test_repeated_import_never_doubles_a_star(conn, user_id):
    assert import_entries(conn, user_id, IMPORT_ENTRY, IMPORT_ENTRY) == (1, 1)
    assert import_entries(conn, user_id, replace(IMPORT_ENTRY, title="Mill", url="https://a.invalid/mill")) == (1, 0)
    assert import_entries(conn, user_id, IMPORT_ENTRY) == (0, 1)
    delete_feed(conn, fetch_scalar(conn, "SELECT id FROM feeds"))
    assert import_entries(conn, user_id, IMPORT_ENTRY) == (0, 1)
    assert fetch_scalar(conn, "SELECT count(*) FROM reactions WHERE reaction_type = 'star'") == 2
