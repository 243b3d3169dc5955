"""Filtering, pagination and bulk actions on the Feeds page."""

import pytest

from db.connection import fetch_column
from presentation.web.feeds import feed_list_pages
from tests.support.factories import create_test_feed
from tests.support.web_client import extract_texts


@pytest.fixture
def feed_ids(conn, user_ids):
    states = {"Alpha Times": "failing", "Beta Times": "healthy", "Gamma Post": "failing"}
    private_feed_id = create_test_feed(
        conn, "Hushed Times", state="failing", visibility="private", owner_id=user_ids.admin
    )
    return [*(create_test_feed(conn, name, state=state) for name, state in states.items()), private_feed_id]


def test_feed_list_is_filtered_by_query_and_health_and_paginated(client_factory, conn, user_ids, feed_ids, monkeypatch):
    monkeypatch.setattr(feed_list_pages, "FEED_PAGE_SIZE", 1)
    operator = client_factory(conn, user_ids.operator)
    assert extract_texts(operator.get_page("/feeds?q=TIMES&health=healthy"), ".feed h3") == ["Beta Times"]
    second_page = operator.get_page(
        operator.get_page("/feeds?health=failing").css_first("[rel=next]").attributes["href"]
    )
    assert extract_texts(second_page, ".feed h3") == ["Gamma Post"]
    assert not second_page.css("[rel=next]")


def test_bulk_action_applies_to_selected_or_all_matching_feeds(client_factory, conn, user_ids, feed_ids):
    operator = client_factory(conn, user_ids.operator)
    operator.post_form("/feeds/change?action=move", ticked=feed_ids[2:], folder="Posts")
    assert fetch_column(conn, "SELECT name FROM feeds WHERE folder = 'Posts'") == ["Gamma Post"]
    operator.post_form("/feeds/choose?choice=mute&q=times", every=True)
    assert sorted(fetch_column(conn, "SELECT feed_id FROM subscriptions WHERE choice = 'mute'")) == feed_ids[:2]
    assert operator.post_form("/feeds/change?action=pause").status_code == 400


def test_bulk_removal_requires_confirmation(client_factory, conn, user_ids, feed_ids):
    operator = client_factory(conn, user_ids.operator)
    confirmation_page = operator.post_form("/feeds/change?action=remove&health=failing", every=True)
    assert extract_texts(confirmation_page, "h1") == ["Remove 2 feeds?"]
    assert len(fetch_column(conn, "SELECT id FROM feeds")) == 4
    operator.post_form("/feeds/change?action=remove&health=failing", every=True, sure=True)
    assert fetch_column(conn, "SELECT name FROM feeds ORDER BY name") == ["Beta Times", "Hushed Times"]
