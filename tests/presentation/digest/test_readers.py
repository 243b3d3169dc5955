import pytest

from db.errors import DaybriefError
from db.reading.interests import ReaderInterests, load_reader_interests
from db.users.accounts import find_user
from db.users.readers import list_feed_options, load_reader_preferences
from presentation.services.briefings.watches import WatchChanges, change_watch, remove_watch
from tests.support.briefing_factories import create_test_watch
from tests.support.factories import create_test_feed, create_test_user
from tests.support.reader_actions import (
    change_category_choice,
    change_feed_choice,
    change_phrase_choice,
    change_preferences,
)


def test_preferences_are_normalized(conn):
    user_id = create_test_user(conn)
    change_preferences(conn, user_id, zone=" america/new york ", languages=["EN-gb", "de", "en"])
    preferences = load_reader_preferences(conn, user_id)
    assert (preferences.zone, preferences.languages, preferences.hour, preferences.length) == (
        "America/New_York",
        ["de", "en"],
        7,
        15,
    )


def test_invalid_preference_raises_and_stores_nothing(conn):
    user_id = create_test_user(conn)
    original_preferences = load_reader_preferences(conn, user_id)
    for invalid_change, expected_message in [
        ({"hour": 24}, "0 to 23"),
        ({"length": 0}, "3 to 50"),
        ({"summary_length": 9}, "1 to 5"),
        ({"zone": "../../etc"}, "time zone"),
        ({"languages": ["English"]}, "two-letter"),
    ]:
        with pytest.raises(DaybriefError, match=expected_message):
            change_preferences(conn, user_id, top_stories=False, **invalid_change)
    assert load_reader_preferences(conn, user_id) == original_preferences


def test_phrase_choice_returns_the_previous_choice(conn):
    user_id = create_test_user(conn)
    assert change_phrase_choice(conn, user_id, " “Cold\u00a0 fusion”\x00 ", "follow") is None
    assert load_reader_interests(conn, user_id).topics == ["Cold fusion"]
    assert change_phrase_choice(conn, user_id, "cold fusion", "mute") == "follow"
    assert load_reader_interests(conn, user_id) == ReaderInterests(muted_words=["cold fusion"])


def test_invalid_choices_and_watches_are_rejected(conn):
    user_id, other_user_id = create_test_user(conn), create_test_user(conn)
    private_feed_id = create_test_feed(conn, visibility="private", owner_id=other_user_id)
    other_watch_id = create_test_watch(conn, other_user_id, name="Acme").id
    user = find_user(conn, user_id)
    create_test_watch(conn, user_id, name="Globex")
    for action, expected_message in [
        (lambda: change_category_choice(conn, user_id, "gardening", "follow"), "gardening"),
        (lambda: change_phrase_choice(conn, user_id, ' "" ', "mute"), "Type a word"),
        (lambda: change_phrase_choice(conn, user_id, "x" * 101, "mute"), "100 characters"),
        (lambda: change_feed_choice(conn, user_id, private_feed_id, "follow"), "no such feed"),
        (lambda: change_watch(conn, user, other_watch_id, WatchChanges(name="Mine")), "no such watch"),
        (lambda: remove_watch(conn, user, other_watch_id), "no such watch"),
        (lambda: create_test_watch(conn, user_id, name="globex"), "already watch"),
        (
            lambda: create_test_watch(conn, user_id, name="Initech", exclusions=["initech"]),
            "both watched and excluded",
        ),
    ]:
        with pytest.raises(DaybriefError, match=expected_message):
            action()
    assert list_feed_options(conn, user_id) == []
