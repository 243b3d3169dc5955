from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.errors import DaybriefError
from db.feeds.removal import delete_feed
from db.reading.article_lists import ArticleFilter, ListCursor
from db.reading.profile_signals import list_profile_signals
from db.reading.reactions import delete_reaction, record_reaction
from presentation.services.reading.article_lists import format_cursor, parse_cursor
from tests.support.factories import (
    create_test_article,
    create_test_feed,
    create_test_item,
    create_test_user,
    get_article_story_id,
)
from tests.support.reader_actions import (
    change_feed_choice,
    change_phrase_choice,
    get_article_detail,
    get_story_detail,
    list_latest_articles,
    list_starred_articles,
    mark_list_read,
)

NOW = datetime.now(UTC)


def list_article_ids(conn, viewer_id, limit=25, **criteria):
    """Returns the article ids of all pages, and asserts that every page but the last has `limit` items."""
    pages = [list_latest_articles(conn, viewer_id, ArticleFilter(**criteria), limit=limit)]
    while pages[-1].next:
        assert len(pages[-1].items) == limit
        pages.append(
            list_latest_articles(conn, viewer_id, ArticleFilter(**criteria), after=pages[-1].next, limit=limit)
        )
    return [item.id for page in pages for item in page.items]


@given(st.datetimes(timezones=st.just(UTC)), st.integers(0, 2**63 - 1))
def test_cursor_round_trips_through_its_string_form(time, article_id):
    assert parse_cursor(format_cursor(ListCursor(time, article_id))) == (time, article_id)


@pytest.mark.parametrize("after", ["x", "1", "1_2_3", "9" * 30 + "_1"])
def test_malformed_cursor_raises_a_descriptive_error(after):
    with pytest.raises(DaybriefError, match="first page"):
        parse_cursor(after)


def test_pages_are_full_and_ordered_despite_ties_and_hidden_articles(conn):
    user_id, followed_feed_id, opt_in_feed_id = (
        create_test_user(conn),
        create_test_feed(conn),
        create_test_feed(conn, visibility="opt-in"),
    )
    article_ids = [
        create_test_article(
            conn, opt_in_feed_id if 4 < index < 20 else followed_feed_id, at=NOW - timedelta(hours=9 - index // 3)
        )
        for index in range(24)
    ]
    assert list_article_ids(conn, user_id, limit=2) == (article_ids[:5] + article_ids[20:])[::-1]
    assert list_article_ids(conn, user_id, limit=4, feed_id=opt_in_feed_id) == article_ids[5:20][::-1]


def test_article_filter_restricts_the_list(conn):
    user_id, first_feed_id, second_feed_id = create_test_user(conn), create_test_feed(conn), create_test_feed(conn)
    old_id = create_test_article(conn, first_feed_id, at=NOW - timedelta(days=40))
    sports_id = create_test_article(conn, first_feed_id, category="sports", at=NOW - timedelta(hours=2))
    german_id = create_test_article(conn, second_feed_id, language="de", at=NOW - timedelta(hours=1))
    create_test_item(conn, second_feed_id, sports_id)
    create_test_item(conn, second_feed_id, sports_id)
    assert list_article_ids(conn, user_id, category="sports") == [sports_id]
    assert list_article_ids(conn, user_id, language="de") == [german_id]
    assert list_article_ids(conn, user_id, feed_id=second_feed_id) == [german_id, sports_id]
    assert list_article_ids(conn, user_id, since=NOW - timedelta(hours=2), until=NOW - timedelta(hours=1)) == [
        sports_id
    ]
    record_reaction(conn, user_id, german_id, "open", NOW)
    assert list_article_ids(conn, user_id, unread=True) == [sports_id]
    assert {item.id: item.read for item in list_latest_articles(conn, user_id).items} == {
        german_id: True,
        sports_id: False,
        old_id: True,
    }
    delete_reaction(conn, user_id, german_id, "read")
    assert list_article_ids(conn, user_id, unread=True) == [german_id, sports_id]


def test_mark_list_read_skips_later_articles_and_records_no_signals(conn):
    user_id, other_user_id, feed_id = create_test_user(conn), create_test_user(conn), create_test_feed(conn)
    create_test_article(conn, feed_id, category="sports", at=NOW - timedelta(hours=2))
    world_id = create_test_article(conn, feed_id, at=NOW - timedelta(hours=1))
    late_id = create_test_article(conn, feed_id, category="sports", at=NOW + timedelta(seconds=1))
    create_test_article(
        conn, create_test_feed(conn, visibility="private", owner_id=other_user_id), category="sports", at=NOW
    )
    assert mark_list_read(conn, user_id, ArticleFilter(category="sports"), shown_at=NOW, now=NOW) == 1
    assert list_article_ids(conn, user_id, unread=True) == [late_id, world_id]
    assert len(list_article_ids(conn, other_user_id, unread=True)) == 4
    assert list_profile_signals(conn, user_id) == []


def test_private_feed_is_visible_only_to_its_owner(conn):
    owner_id, admin_id = create_test_user(conn, role="operator"), create_test_user(conn, role="admin")
    feed_id = create_test_feed(conn, "Secret", visibility="private", owner_id=owner_id)
    article_id = create_test_article(conn, feed_id)
    assert list_article_ids(conn, owner_id) == list_article_ids(conn, owner_id, feed_id=feed_id) == [article_id]
    assert list_article_ids(conn, admin_id) == list_article_ids(conn, admin_id, feed_id=feed_id) == []
    assert get_article_detail(conn, admin_id, article_id) is None
    assert get_story_detail(conn, admin_id, get_article_story_id(conn, article_id)) is None
    assert mark_list_read(conn, admin_id, ArticleFilter(feed_id=feed_id), shown_at=datetime.now(UTC), now=NOW) == 0


@pytest.mark.parametrize("visibility", ["private", "shared"])
def test_starred_article_of_a_deleted_feed_stays_visible_only_to_its_user(conn, visibility):
    owner_id, other_user_id = create_test_user(conn, role="operator"), create_test_user(conn)
    feed_id = create_test_feed(conn, "Secret", visibility=visibility, owner_id=owner_id)
    first_id, second_id = (
        create_test_article(conn, feed_id, url=f"https://www.paper.invalid/{index}") for index in range(2)
    )
    record_reaction(conn, owner_id, second_id, "star", NOW)
    record_reaction(conn, owner_id, first_id, "star", NOW + timedelta(seconds=1))
    delete_feed(conn, feed_id)
    page = list_starred_articles(conn, owner_id, limit=1)
    assert [(item.id, item.outlet, item.starred) for item in page.items] == [(first_id, "Secret", True)]
    assert [item.id for item in list_starred_articles(conn, owner_id, after=page.next).items] == [second_id]
    assert list_article_ids(conn, owner_id, starred=True) == [second_id, first_id]
    assert (
        get_article_detail(conn, other_user_id, first_id)
        is get_story_detail(conn, other_user_id, get_article_story_id(conn, first_id))
        is None
    )
    delete_reaction(conn, owner_id, first_id, "star")
    assert record_reaction(conn, owner_id, first_id, "star", NOW), (
        "a retained article can be starred again after its star is removed"
    )


def test_story_lists_unmuted_articles_in_time_order(conn):
    user_id, feed_ids = create_test_user(conn), [create_test_feed(conn, name) for name in ("Herald", "Post", "Wire")]
    lead_id = create_test_article(conn, feed_ids[0], at=NOW)
    story_id = get_article_story_id(conn, lead_id)
    create_test_article(conn, feed_ids[1], story=story_id, at=NOW - timedelta(hours=1))
    create_test_article(conn, feed_ids[2], "Cricket stops", story=story_id, at=NOW - timedelta(hours=2))
    story = get_story_detail(conn, user_id, story_id)
    assert story.lead.id == lead_id
    assert [item.outlet for item in story.articles] == ["Wire", "Post", "Herald"]
    change_phrase_choice(conn, user_id, "cricket", "mute")
    change_feed_choice(conn, user_id, feed_ids[0], "mute")
    assert [item.outlet for item in get_story_detail(conn, user_id, story_id).articles] == ["Post"]
    assert [item.outlet for item in list_latest_articles(conn, user_id).items] == ["Post"]


def test_summary_offsets_omit_sentences_moved_by_an_edit(conn):
    user_id, article_id = (
        create_test_user(conn),
        create_test_article(conn, create_test_feed(conn), text="One fell. Two rose. Three ran. Four."),
    )
    assert get_article_detail(conn, user_id, article_id).summary_offsets == [(0, 9), (10, 19), (20, 30)]
    conn.execute("UPDATE articles SET text = 'One fell. Not so. Two rose.'")
    assert get_article_detail(conn, user_id, article_id).summary_offsets == [(0, 9)]
