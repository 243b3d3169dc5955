"""Follows and mutes categories, phrases and feeds for a reader."""

import unicodedata
from collections.abc import Mapping, Sequence

from db.connection import Connection
from db.digests.digests import mark_first_digest_seen
from db.errors import DaybriefError
from db.reading.interests import (
    InterestChoice,
    InterestState,
    InterestType,
    ReaderInterests,
    find_interest_state,
    load_reader_interests,
    set_interest_state,
)
from db.users.accounts import User
from db.users.readers import FeedChoice, find_feed_option, list_feed_options, set_feed_choice
from nlp.phrase_matching import compile_phrase
from presentation.services.category_management import validate_category
from presentation.services.reading.preferences import edit_digest_inputs

__all__ = ["FeedChoice", "InterestChoice", "InterestState", "InterestType", "ReaderInterests"]

MAX_PHRASE_LENGTH = 100
MAX_INTEREST_PHRASE_COUNT = 500


def get_interests(conn: Connection, user: User) -> ReaderInterests:
    return load_reader_interests(conn, user.id)


def change_interests(
    conn: Connection, user: User, interest_type: InterestType, names: Sequence[str], choice: InterestChoice | None
) -> list[InterestState | None]:
    """Follows, mutes or clears each of `names`. Returns their previous states, for `restore_interests`."""
    with edit_digest_inputs(conn, user.id):
        previous_states = []
        for name in _validate_names(conn, interest_type, names):
            previous_states.append(state := find_interest_state(conn, user.id, interest_type, name))
            set_interest_state(conn, user.id, interest_type, name, _compute_next_state(state, choice))
        _check_phrase_count(conn, user)
        return previous_states


def restore_interests(
    conn: Connection, user: User, interest_type: InterestType, states: Sequence[tuple[str, InterestState | None]]
) -> list[InterestState | None]:
    """Stores each (name, state) pair of `states` exactly, to undo a change. Returns the previous states."""
    with edit_digest_inputs(conn, user.id):
        previous_states = []
        for name, state in states:
            [name] = _validate_names(conn, interest_type, [name])
            previous_states.append(find_interest_state(conn, user.id, interest_type, name))
            set_interest_state(conn, user.id, interest_type, name, state)
        _check_phrase_count(conn, user)
        return previous_states


def _compute_next_state(state: InterestState | None, choice: InterestChoice | None) -> InterestState | None:
    """Applies `choice` to `state`. A mute suspends a follow, and clearing that mute restores it."""
    match state, choice:
        case "follow" | "muted-follow", "mute":
            return "muted-follow"
        case "muted-follow", None:
            return "follow"
        case _:
            return choice


def _validate_names(conn: Connection, interest_type: InterestType, names: Sequence[str]) -> list[str]:
    return [validate_category(conn, name) if interest_type == "category" else validate_phrase(name) for name in names]


def _check_phrase_count(conn: Connection, user: User) -> None:
    interests = load_reader_interests(conn, user.id)
    if len(interests.topics + interests.muted_words) > MAX_INTEREST_PHRASE_COUNT:
        raise DaybriefError(f"You can follow or mute {MAX_INTEREST_PHRASE_COUNT} phrases. Remove one first.")


def change_category_choice(
    conn: Connection, user: User, category: str, choice: InterestChoice | None
) -> InterestState | None:
    """Follows, mutes or clears `category`. Returns its previous state."""
    return change_interests(conn, user, "category", [category], choice)[0]


def change_phrase_choice(
    conn: Connection, user: User, phrase: str, choice: InterestChoice | None
) -> InterestState | None:
    """Follows, mutes or clears `phrase`. Returns its previous state."""
    return change_interests(conn, user, "phrase", [phrase], choice)[0]


def change_feed_choice(conn: Connection, user: User, feed_id: int, choice: FeedChoice | None) -> FeedChoice | None:
    """Sets the reader's choice for a feed. Returns the previous choice, for undo."""
    with edit_digest_inputs(conn, user.id):
        if not find_feed_option(conn, user.id, feed_id):
            raise DaybriefError("There is no such feed. It may have been removed.")
        return set_feed_choice(conn, user.id, feed_id, choice)


def change_feed_choices(
    conn: Connection, user: User, choices_by_feed: Mapping[int, FeedChoice | None]
) -> dict[int, FeedChoice | None]:
    """Applies `choices_by_feed`, skipping feeds that are hidden from the reader. Returns the previous choices."""
    with edit_digest_inputs(conn, user.id):
        return {
            feed.id: set_feed_choice(conn, user.id, feed.id, choices_by_feed[feed.id])
            for feed in list_feed_options(conn, user.id)
            if feed.id in choices_by_feed
        }


def freeze_provisional_digest(conn: Connection, user: User) -> None:
    """Marks a provisional first digest as seen, so that a later choice does not reorder its stories."""
    mark_first_digest_seen(conn, user.id)


def validate_phrase(raw_phrase: str) -> str:
    printable_chars = (char for char in " ".join(raw_phrase.split()) if unicodedata.category(char) not in ("Cc", "Cs"))
    phrase = unicodedata.normalize("NFC", "".join(printable_chars)).strip(' "“”„«»,;\u200b\ufeff')
    if not compile_phrase(phrase, "und").keys:
        raise DaybriefError("Type a word or a phrase.")
    if len(phrase) > MAX_PHRASE_LENGTH:
        raise DaybriefError(f"A phrase can have {MAX_PHRASE_LENGTH} characters. Shorten it.")
    return phrase
