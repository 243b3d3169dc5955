"""Stores readers' explicit settings: digest preferences, and what they follow and mute."""

from dataclasses import dataclass
from string.templatelib import Template
from typing import Literal

from db.connection import Connection, fetch_column, fetch_records, fetch_scalar

FeedChoice = Literal["follow", "always", "mute"]


@dataclass(frozen=True, slots=True)
class ReaderPreferences:
    hour: int
    zone: str
    length: int  # in stories
    summary_length: int  # in sentences
    top_stories: bool
    headlines_only: bool  # on the web, where each headline expands inline
    languages: list[str]  # empty means all
    quiet_from: int = 0  # alerts are deferred from this hour until `quiet_until`; equal values disable that
    quiet_until: int = 0


@dataclass(frozen=True, slots=True)
class FeedOption:
    id: int
    name: str
    folder: str  # the path of `folder_id`
    folder_id: int | None
    opt_in: bool
    choice: FeedChoice | None
    followed: bool


def load_reader_preferences(conn: Connection, user_id: int) -> ReaderPreferences:
    return load_preferences_by_user(conn, [user_id])[user_id]


def load_preferences_by_user(conn: Connection, user_ids: list[int]) -> dict[int, ReaderPreferences]:
    query = t"""
        SELECT user_id, hour, zone, length, summary_length, top_stories, headlines_only, languages, quiet_from,
            quiet_until
        FROM readers WHERE user_id = ANY({user_ids}::bigint[])
    """
    return {user_id: ReaderPreferences(*values) for user_id, *values in conn.execute(query)}


def set_reader_preferences(conn: Connection, user_id: int, preferences: ReaderPreferences) -> None:
    conn.execute(t"""
        UPDATE readers SET hour = {preferences.hour}, zone = {preferences.zone}, length = {preferences.length},
            headlines_only = {preferences.headlines_only}, summary_length = {preferences.summary_length},
            top_stories = {preferences.top_stories}, languages = {preferences.languages},
            quiet_from = {preferences.quiet_from}, quiet_until = {preferences.quiet_until}
        WHERE user_id = {user_id}
    """)


def list_recent_languages(conn: Connection, user_id: int) -> list[str]:
    """Lists the languages of the newest articles visible to `user_id`, plus those in the user's preferences."""
    # With the ids as a constant, the planner uses the statistics of `items`. A join would assume that articles are
    # spread evenly over all feeds, including other readers' personal feeds, and sort every visible article.
    feed_ids = fetch_column(conn, t"SELECT feed_id FROM visible_feeds({user_id})")
    query = t"""
        (SELECT n.language FROM analyses n
         WHERE n.language <> 'und' AND EXISTS (
             SELECT FROM items i WHERE i.article_id = n.article_id AND i.feed_id = ANY({feed_ids}::bigint[])
         )
         ORDER BY n.article_id DESC LIMIT 2000)
        UNION SELECT unnest(languages) FROM readers WHERE user_id = {user_id} ORDER BY 1
    """
    return [row.language for row in conn.execute(query, prepare=False)]


def set_feed_choice(conn: Connection, user_id: int, feed_id: int, choice: FeedChoice | None) -> FeedChoice | None:
    """Stores `choice`, or clears it if None. Returns the previous choice."""
    query = t"""
        WITH previous AS (SELECT choice FROM subscriptions WHERE user_id = {user_id} AND feed_id = {feed_id})
        INSERT INTO subscriptions (user_id, feed_id, choice) VALUES ({user_id}, {feed_id}, {choice})
        ON CONFLICT (user_id, feed_id) DO UPDATE SET choice = excluded.choice RETURNING (TABLE previous)
    """
    previous_choice: FeedChoice | None = fetch_scalar(conn, query)
    return previous_choice


def is_feed_followed_by_others(conn: Connection, user_id: int, feed_id: int) -> bool:
    query = t"SELECT EXISTS (SELECT FROM users u, followed_feeds(u.id) WHERE u.id <> {user_id} AND feed_id = {feed_id})"
    return bool(fetch_scalar(conn, query))


def list_feed_options(conn: Connection, user_id: int) -> list[FeedOption]:
    """Lists every feed visible to `user_id`, with the user's subscription state."""
    return _select_feed_options(conn, user_id, t"true")


def list_followed_feed_options(conn: Connection, user_id: int) -> list[FeedOption]:
    return _select_feed_options(conn, user_id, t"is_followed")


def find_feed_option(conn: Connection, user_id: int, feed_id: int) -> FeedOption | None:
    return next(iter(_select_feed_options(conn, user_id, t"feed_id = {feed_id}")), None)


def _select_feed_options(conn: Connection, user_id: int, condition: Template) -> list[FeedOption]:
    query = t"""
        SELECT feed_id AS id, title AS name, folder_path AS folder, folder_id, visibility = 'opt-in' AS opt_in, choice,
            is_followed AS followed
        FROM reader_feeds({user_id})
        WHERE source_type = 'feed' AND {condition:q} ORDER BY lower(folder_path), lower(title), feed_id
    """
    return fetch_records(conn, FeedOption, query)


def record_first_sign_in(conn: Connection, user_id: int) -> None:
    """Records a reader's first sign-in, which starts the provisional period of their first digest."""
    query = t"""
        UPDATE readers SET first_sign_in_at = now(), provisional_until = 'infinity'
        WHERE user_id = {user_id} AND first_sign_in_at IS NULL
    """
    conn.execute(query)


def has_signed_in(conn: Connection, user_id: int) -> bool:
    return bool(fetch_scalar(conn, t"SELECT first_sign_in_at FROM readers WHERE user_id = {user_id}"))


def set_digest_rebuild_requested(conn: Connection, user_id: int, is_requested: bool) -> None:
    conn.execute(t"UPDATE readers SET is_rebuild_requested = {is_requested} WHERE user_id = {user_id}")
