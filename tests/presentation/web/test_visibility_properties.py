"""Each user sees exactly the feeds and articles that they may see, after any additions, departures and removals."""

import re
from contextlib import suppress

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from db.connection import fetch_scalar
from db.users.api_tokens import insert_api_token
from presentation.services.errors import NotFoundError
from presentation.services.feeds.feed_addition import FeedEntry, add_feed
from presentation.services.feeds.feed_removal import unsubscribe_from_feed
from tests.support.factories import create_test_article, create_test_feed, create_test_item, create_test_user
from tests.support.feed_actions import load_actor

ROLES = ["reader", "reader", "admin"]
USER_INDEXES, BLOG_INDEXES = st.integers(0, len(ROLES) - 1), st.integers(0, 2)
ACTIONS = st.lists(
    st.tuples(st.sampled_from(["personal", "personal", "private", "leave"]), USER_INDEXES, BLOG_INDEXES),
    min_size=3,
    max_size=7,
)
PAGE_PATHS = ["/latest", "/search?q=news", "/feeds", "/settings/export"]
API_PATHS = ["/api/v1/articles", "/api/v1/search?q=news", "/api/v1/feeds"]


def extract_blog_indexes(text):
    return {int(index) for index in re.findall(r"[Bb]log(\d)x", text)}


def test_user_sees_only_their_own_personal_and_private_feeds(client_factory, conn):
    users = [load_actor(conn, create_test_user(conn, role=role)) for role in ROLES]
    clients = [client_factory(conn, user.id) for user in users]
    tokens = [insert_api_token(conn, user.id, "Test") for user in users]

    @settings(max_examples=8, phases=[Phase.generate], suppress_health_check=[HealthCheck.too_slow])
    @given(ACTIONS)
    def check_visibility(actions):
        conn.execute("DELETE FROM articles; DELETE FROM feeds; DELETE FROM profile_signals")
        shared_article_id = create_test_article(conn, create_test_feed(conn), "Common", "Common news.")
        story_id = fetch_scalar(conn, "SELECT story_id FROM analyses")
        feed_ids, article_ids = {}, {}  # by user index and blog index; by feed id
        for action, user_index, blog_index in actions:
            user, key = users[user_index], (user_index, blog_index)
            if action == "leave":
                # A user who does not have the blog tries another user's feed id.
                feed_id = feed_ids.pop(key, None) or max(
                    set(article_ids) - get_own_ids(feed_ids, user_index), default=0
                )
                with suppress(NotFoundError):
                    unsubscribe_from_feed(conn, user, feed_id)
            elif key not in feed_ids:
                entry = FeedEntry(f"https://blog{blog_index}x.invalid/feed", visibility=action)
                feed_id = feed_ids[key] = add_feed(conn, user, entry).feed.id
                if feed_id not in article_ids:
                    is_personal = action == "personal"
                    article_ids[feed_id] = create_test_article(
                        conn, feed_id, f"Blog{blog_index}x", "Own news.", story=story_id if is_personal else None
                    )
                    if is_personal:
                        create_test_item(conn, feed_id, shared_article_id)
                        conn.execute("UPDATE articles SET feed_id = %s WHERE id = %s", [feed_id, shared_article_id])

        for user_index, (client, token) in enumerate(zip(clients, tokens, strict=True)):
            expected = {blog_index for owner_index, blog_index in feed_ids if owner_index == user_index}
            for path in PAGE_PATHS + API_PATHS:
                response = client.get(path, headers={"Authorization": f"Bearer {token}"} if path in API_PATHS else {})
                assert response.status_code == 200, path
                actual = extract_blog_indexes(response.text)
                assert (actual == expected) if path in API_PATHS else (actual <= expected), path
            assert extract_blog_indexes(client.get(f"/stories/{story_id}").text) <= expected
            for feed_id, article_id in article_ids.items():
                expected_status = 200 if feed_id in get_own_ids(feed_ids, user_index) else 404
                assert client.get(f"/articles/{article_id}").status_code == expected_status

    check_visibility()


def get_own_ids(feed_ids, user_index):
    return {feed_id for (owner_index, _), feed_id in feed_ids.items() if owner_index == user_index}
