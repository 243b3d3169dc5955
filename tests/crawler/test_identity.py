from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.feed.item_matching import compute_item_hashes, deduplicate_items, match_items
from crawler.feed.parsed_feed import ParsedItem
from crawler.text.markup import SanitizedBody
from db.feeds.items import Item


def build_item(guid="1", link="a", title="Ferry returns to the pier", day=1, body="Text"):
    url = link and f"https://example.org/{link}"
    parsed_item = ParsedItem(guid, url, title, day and datetime(2026, 1, day, tzinfo=UTC), SanitizedBody(body))
    return Item(compute_item_hashes(parsed_item, 0), title)


def assign_ids(items):
    return [replace(item, id=n) for n, item in enumerate(items, 1)]


UNRELATED_ITEM = build_item("9", "z", "Mill is sold", 9, "Other")


@pytest.mark.parametrize(
    ("old_fields", "new_fields", "should_match"),
    [
        ({}, {"guid": "2"}, True),
        ({}, {"guid": "2", "day": 2, "body": "Edited"}, True),
        ({}, {"title": "All aboard", "day": 2, "body": "Edited"}, True),
        ({}, {"link": "b", "title": "Ferry is back at the pier", "body": "Edited"}, True),
        ({}, {"guid": "2", "link": "b"}, True),
        ({}, {"guid": "2", "link": "a/", "title": "All aboard"}, True),
        ({"guid": ""}, {"guid": "", "title": "All aboard", "day": 2, "body": "Edited"}, True),
        ({"guid": "", "link": None}, {"guid": "", "link": None, "body": "Edited"}, True),
        ({"guid": "", "link": None}, {"guid": "", "link": None, "title": "All aboard"}, True),
        ({}, {"link": "b", "title": "School reopens", "body": "Another"}, False),  # reused GUID
        ({}, {"guid": "2", "title": "School reopens", "body": "Another"}, False),  # reused link
        ({}, {"guid": "2", "link": "b", "day": 2}, False),  # a daily column
        ({"guid": "", "link": None}, {"guid": "", "link": None, "day": 2, "body": "Another"}, False),
        ({"link": None}, {"guid": "2", "link": None, "day": 2}, True),  # new GUID and date at every poll
    ],
)
def test_item_matching_rules(old_fields, new_fields, should_match):
    matches = match_items(
        [build_item(**new_fields), UNRELATED_ITEM], assign_ids([build_item(**old_fields), UNRELATED_ITEM])
    )
    assert [item and item.id for item in matches] == [1 if should_match else None, 2]


def test_daily_series_at_one_url_is_new_each_day():
    assert match_items([build_item("2", day=2, body="Rain")], assign_ids([build_item("1", body="Sun")])) == [None]


def test_deduplication_keeps_items_with_same_guid_and_drops_exact_duplicates():
    items = [build_item(link="a"), build_item(link="b", title="Mill is sold"), build_item(link="a")]
    assert deduplicate_items(items) == items[:2]


def test_deduplication_keeps_identical_notices_with_different_dates():
    items = [build_item("1", None, day=1), build_item("2", None, day=2)]
    assert deduplicate_items(items) == items


ITEM_LISTS = st.lists(
    st.builds(
        build_item,
        st.sampled_from(["", "1", "2"]),
        st.sampled_from([None, "a", "b", "a#1"]),
        st.sampled_from(["One", "Two"]),
        st.sampled_from([None, 1, 2]),
        st.sampled_from(["", "X", "Y"]),
    ),
    max_size=8,
)


@given(ITEM_LISTS, st.randoms())
def test_reordered_feed_has_no_new_items(items, rng):
    stored_items = assign_ids(deduplicate_items(items))
    shuffled = rng.sample(stored_items, len(stored_items))
    assert match_items(shuffled, stored_items) == shuffled


@given(ITEM_LISTS, ITEM_LISTS)
def test_no_stored_item_is_matched_twice(listed_items, stored_items):
    matched_ids = [item.id for item in match_items(listed_items, assign_ids(stored_items)) if item]
    assert len(matched_ids) == len(set(matched_ids))


@given(ITEM_LISTS)
def test_repeated_listing_matches_each_stored_item_once(items):
    stored_items = assign_ids(items)
    assert match_items(items + items, stored_items) == stored_items + [None] * len(items)
