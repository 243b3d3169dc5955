"""No sequence of polls, merges, edits, visibility changes, pruning and others' actions loses or changes a star."""

import asyncio
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crawler.feed.parser import parse_feed
from crawler.hashing import compute_hash64
from crawler.jobs.ingest import compute_feed_diff, ingest_items
from crawler.sandbox import stop_sandbox
from db.connection import fetch_column
from db.errors import DaybriefError
from db.feeds import retention
from db.feeds.polls import load_polled_feeds
from db.feeds.revisions import delete_unused_revisions
from db.reading.reactions import delete_reaction, record_reaction
from db.reading.visible_articles import find_article_body, load_full_articles
from db.reading.withheld_stars import list_withheld_stars
from db.users.accounts import delete_user
from presentation.services.feeds.feed_addition import FeedEntry, add_feed
from presentation.services.feeds.feed_changes import FeedChanges, change_feed
from presentation.services.feeds.feed_removal import remove_feeds, unsubscribe_from_feed
from tests.support.factories import create_test_user
from tests.support.feed_actions import load_actor
from tests.support.mock_sites import build_rss_feed, build_rss_item

NOW = datetime.now(UTC)
SECRET = "5f3a9c21b7d84e60"
SHARED_URLS = [f"https://a.invalid/{SECRET}/rss", "https://b.invalid/rss"]
PERSONAL_URL = "https://c.invalid/rss"
TEXTS = ["The first version.", "The second version.", f"Subscribe at {SECRET}."]

FEED_INDEXES = st.integers(0, 2)
ACTIONS = st.one_of(
    st.tuples(st.just("poll_feed"), FEED_INDEXES, st.lists(st.sampled_from(TEXTS), max_size=2)),
    st.tuples(st.just("poll_feed"), FEED_INDEXES, st.lists(st.sampled_from(TEXTS), min_size=2, max_size=2)),
    st.tuples(st.just("star_article"), st.sampled_from(["reader", "other", "owner"]), st.integers(0, 5)),
    st.tuples(st.just("set_visibility"), st.integers(0, 1), st.sampled_from(["shared", "opt-in", "private"])),
    st.tuples(st.sampled_from(["remove_feed", "unsubscribe_reader"]), FEED_INDEXES),
    st.tuples(st.sampled_from(["prune_articles", "declare_url_public", "delete_other_stars", "delete_owner"])),
)


class Household:
    """An operator with two shared feeds, and two readers who have added the same personal feed."""

    def __init__(self, conn):
        self.conn = conn
        roles = {"owner": "operator", "reader": "reader", "other": "reader"}
        self.users = {name: load_actor(conn, create_test_user(conn, role=role)) for name, role in roles.items()}
        self.feed_ids = [add_feed(conn, self.users["owner"], FeedEntry(url)).feed.id for url in SHARED_URLS]
        for name in ("reader", "other"):
            personal_feed_id = add_feed(conn, self.users[name], FeedEntry(PERSONAL_URL)).feed.id
        self.feed_ids.append(personal_feed_id)
        conn.execute("UPDATE feeds SET feed_text_only = true")
        self.expected_stars = {name: Counter() for name in self.users}
        self.has_made_feed_private = self.is_url_public = False

    def poll_feed(self, feed_index, texts):
        feed_id = self.feed_ids[feed_index]
        if not (feed := load_polled_feeds(self.conn, [feed_id]).get(feed_id)):
            return
        if SECRET not in feed.url:
            texts = [text.replace(SECRET, "our site") for text in texts]
        items = (
            build_rss_item(f"Post {index}: {text}", f"https://site.invalid/{index}", guid=str(index), text=text)
            for index, text in enumerate(texts)
        )
        parsed_feed = parse_feed(build_rss_feed(*items), feed.url)
        sources = {compute_hash64(source): source for source in parsed_feed.item_sources}
        diff = asyncio.run(compute_feed_diff(self.conn, feed, parsed_feed.header, sources, NOW))
        ingest_items(self.conn, feed_id, diff)
        self.conn.execute("UPDATE feeds SET succeeded_at = now() WHERE id = %s", [feed_id])

    def star_article(self, name, article_index):
        if articles := sorted(article for article in self.list_visible_articles(name) if not article.starred):
            article, user_id = articles[article_index % len(articles)], self.users[name].id
            body = find_article_body(self.conn, user_id, article.id)
            assert record_reaction(self.conn, user_id, article.id, "star", NOW)
            self.expected_stars[name][body.title, body.url, body.text, body.html] += 1

    def delete_other_stars(self):
        for article_id in fetch_column(self.conn, "SELECT id FROM articles"):
            delete_reaction(self.conn, self.users["other"].id, article_id, "star")
        self.expected_stars["other"].clear()

    def set_visibility(self, feed_index, visibility):
        self.has_made_feed_private |= visibility == "private"
        change_feed(self.conn, self.users["owner"], self.feed_ids[feed_index], FeedChanges(visibility=visibility))

    def declare_url_public(self):
        change_feed(self.conn, self.users["owner"], self.feed_ids[0], FeedChanges(address_public=True))
        self.is_url_public = True

    def remove_feed(self, feed_index):
        remove_feeds(self.conn, self.users["other" if feed_index == 2 else "owner"], [self.feed_ids[feed_index]])

    def unsubscribe_reader(self, feed_index):
        unsubscribe_from_feed(self.conn, self.users["reader"], self.feed_ids[feed_index])

    def delete_owner(self):
        delete_user(self.conn, self.users["owner"].id)
        self.expected_stars.pop("owner", None)

    def prune_articles(self):
        expired_ids = retention.list_expired_article_ids(self.conn, NOW + timedelta(days=365), 100)
        retention.delete_unstarred_articles(self.conn, expired_ids)
        delete_unused_revisions(self.conn)

    def list_visible_articles(self, name):
        if name not in self.expected_stars:
            return []
        return load_full_articles(self.conn, self.users[name].id, fetch_column(self.conn, "SELECT id FROM articles"))

    def assert_stars_are_intact(self):
        for name, expected in self.expected_stars.items():
            user_id, articles = self.users[name].id, self.list_visible_articles(name)
            bodies = [find_article_body(self.conn, user_id, article.id) for article in articles if article.starred]
            actual = Counter((body.title, body.url, body.text, body.html) for body in bodies)
            withheld_titles = sorted(star.title for star in list_withheld_stars(self.conn, user_id))
            assert actual <= expected
            assert withheld_titles == sorted(title for title, *_ in (expected - actual).elements())
            assert not withheld_titles or (self.has_made_feed_private and name != "owner")

    def assert_secret_is_hidden(self):
        user_id = self.users["reader"].id
        articles = self.list_visible_articles("reader")
        bodies = [find_article_body(self.conn, user_id, article.id, use_latest_revision=True) for article in articles]
        assert self.is_url_public or SECRET not in str([articles, bodies, list_withheld_stars(self.conn, user_id)])


def test_no_sequence_of_actions_loses_or_changes_a_star(conn, monkeypatch):
    monkeypatch.setattr(retention, "MIN_RETAINED_ARTICLES_PER_FEED", 0)

    @settings(max_examples=12, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(st.sampled_from(TEXTS[:2]), min_size=3, max_size=3), st.lists(ACTIONS, min_size=6, max_size=14))
    def check_actions(first_texts, actions):
        with conn.transaction(force_rollback=True):
            household = Household(conn)
            for feed_index, text in enumerate(first_texts):
                household.poll_feed(feed_index, [text, TEXTS[0]])
            for name in household.users:
                household.star_article(name, 0)
                household.star_article(name, -1)
            for action, *arguments in actions:
                # A service rejects an action on a removed feed, and sharing a feed that repeats its secret.
                with suppress(DaybriefError), conn.transaction():
                    getattr(household, action)(*arguments)
                household.assert_stars_are_intact()
                household.assert_secret_is_hidden()

    try:
        check_actions()
    finally:
        stop_sandbox()
