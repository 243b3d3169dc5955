"""Stores the categories and phrases that a reader follows or mutes."""

from dataclasses import dataclass, field
from string.templatelib import Template
from typing import Literal

from db.connection import Connection, fetch_records, fetch_scalar

InterestType = Literal["category", "phrase"]
InterestChoice = Literal["follow", "mute"]
InterestState = Literal["follow", "mute", "muted-follow"]  # "muted-follow" is a mute that suspends a follow


@dataclass(frozen=True, slots=True)
class ReaderInterests:
    categories: list[str] = field(default_factory=list)
    muted_categories: list[str] = field(default_factory=list)
    topics: list[str] = field(default_factory=list)
    muted_words: list[str] = field(default_factory=list)


def load_reader_interests(conn: Connection, user_id: int) -> ReaderInterests:
    query = t"""
        WITH c AS (SELECT category, choice FROM category_choices WHERE user_id = {user_id}),
            p AS (SELECT phrase, choice FROM phrase_choices WHERE user_id = {user_id})
        SELECT ARRAY(SELECT category FROM c WHERE choice = 'follow' ORDER BY 1) AS categories,
            ARRAY(SELECT category FROM c WHERE choice = 'mute' ORDER BY 1) AS muted_categories,
            ARRAY(SELECT phrase FROM p WHERE choice = 'follow' ORDER BY lower(phrase)) AS topics,
            ARRAY(SELECT phrase FROM p WHERE choice = 'mute' ORDER BY lower(phrase)) AS muted_words
    """
    return fetch_records(conn, ReaderInterests, query)[0]


def _build_row_selector(user_id: int, interest_type: InterestType, name: str) -> Template:
    if interest_type == "category":
        return t"category_choices WHERE user_id = {user_id} AND category = {name}"
    return t"phrase_choices WHERE user_id = {user_id} AND lower(phrase) = lower({name})"


def find_interest_state(conn: Connection, user_id: int, interest_type: InterestType, name: str) -> InterestState | None:
    query = t"""
        SELECT CASE WHEN has_suspended_follow THEN 'muted-follow' ELSE choice END
        FROM {_build_row_selector(user_id, interest_type, name):q}
    """
    state: InterestState | None = fetch_scalar(conn, query)
    return state


def set_interest_state(
    conn: Connection, user_id: int, interest_type: InterestType, name: str, state: InterestState | None
) -> None:
    """Stores `state` for the category or phrase `name`, or deletes its row if `state` is None."""
    conn.execute(t"DELETE FROM {_build_row_selector(user_id, interest_type, name):q}")
    if state:
        table, choice = f"{interest_type}_choices", "follow" if state == "follow" else "mute"
        conn.execute(t"""
            INSERT INTO {table:i} (user_id, {interest_type:i}, choice, has_suspended_follow)
            VALUES ({user_id}, {name}, {choice}, {state == "muted-follow"})
        """)
