"""Keeps a possible secret of a feed's URL from other readers when the feed repeats it.

An item that repeats one moves to the feed's companion: a private, unpolled source with the same owner.
Every writer must hold `lock_articles`.
"""

from collections.abc import Sequence

from psycopg.errors import UniqueViolation

from db.connection import Connection, fetch_column, fetch_scalar
from db.errors import DaybriefError
from db.feeds.deduplication import (
    copy_article_for_feed,
    list_owning_star_holders,
    move_articles_to_scope,
    split_shared_articles,
    update_article_scope,
)
from db.feeds.ingest_sources import IngestSource, load_ingest_source
from db.feeds.revisions import restore_revision
from db.feeds.visibility import Visibility
from db.queue.jobs import JobType, Priority, cancel_jobs, enqueue_jobs


class DuplicatePrivateFeedError(DaybriefError):
    """A feed must become private, but its owner already has a private feed with its URL."""


def has_leaked_url_secret(conn: Connection, feed_id: int) -> bool:
    """Returns whether a possible secret from the feed's URL occurs in its title or its articles."""
    source = load_ingest_source(conn, feed_id)
    return source.contains_secret(source.title) or bool(_list_leaking_article_ids(conn, source))


def protect_url_secrets(
    conn: Connection, source: IngestSource, article_ids: Sequence[int], *, is_first_listing: bool
) -> None:
    """Withholds those of `article_ids` that repeat a secret. In a first listing, it makes the whole feed private."""
    if source.visibility == Visibility.PRIVATE:
        return
    leaking_ids = _list_leaking_article_ids(conn, source, article_ids)
    if is_first_listing and (leaking_ids or source.contains_secret(source.title)):
        _set_feed_private(conn, source.id)
    elif leaking_ids:
        _withhold_articles(conn, source, leaking_ids)


def protect_url_secrets_of_articles(conn: Connection, article_ids: Sequence[int]) -> None:
    """Withholds those of `article_ids` that repeat a secret of their primary feed."""
    query = t"SELECT DISTINCT feed_id FROM articles WHERE id = ANY({article_ids}::bigint[]) AND scope = 0"
    for feed_id in filter(None, fetch_column(conn, query)):
        protect_url_secrets(conn, load_ingest_source(conn, feed_id), article_ids, is_first_listing=False)


def sync_withheld_articles(conn: Connection, feed_id: int) -> None:
    """Withholds or releases a feed's articles after a change of its `visibility` or `address_public`."""
    source = load_ingest_source(conn, feed_id)
    if source.address_public or source.visibility == Visibility.PRIVATE:
        _release_articles(conn, source)
    elif leaking_ids := _list_leaking_article_ids(conn, source):
        _withhold_articles(conn, source, leaking_ids)


def find_companion_feed_id(conn: Connection, feed_id: int) -> int | None:
    companion_id: int | None = fetch_scalar(conn, t"SELECT id FROM feeds WHERE parent_feed_id = {feed_id}")
    return companion_id


def _list_leaking_article_ids(
    conn: Connection, source: IngestSource, article_ids: Sequence[int] | None = None
) -> list[int]:
    """Lists the articles of `source` that contain one of its secrets. `article_ids`, unless None, limits the search."""
    if not (secrets := list(source.secrets)):
        return []
    query = t"""
        SELECT DISTINCT a.id FROM items i JOIN articles a ON a.id = i.article_id, unnest({secrets}::text[]) AS secret
        WHERE i.feed_id = {source.id} AND ({article_ids}::bigint[] IS NULL OR a.id = ANY({article_ids})) AND strpos(
            concat_ws(' ', a.url, a.title, a.author, a.html, a.image_url, a.enclosure_url, a.discussion_url), secret
        ) > 0
    """
    return fetch_column(conn, query)


def _set_feed_private(conn: Connection, feed_id: int) -> None:
    try:
        with conn.transaction():
            conn.execute(
                t"UPDATE feeds SET previous_visibility = visibility, visibility = 'private' WHERE id = {feed_id}"
            )
    except UniqueViolation:
        raise DuplicatePrivateFeedError(
            "Its items repeat a part of its address that could be a secret, and it is here as a private feed too."
        ) from None
    update_article_scope(conn, feed_id, is_private=True)
    _release_articles(conn, load_ingest_source(conn, feed_id))


def _withhold_articles(conn: Connection, source: IngestSource, article_ids: list[int]) -> None:
    copy_ids = split_shared_articles(conn, source.id, article_ids, is_private=True)
    withheld_ids = [
        copy_ids.get(article_id) or _detach_starred_revision(conn, source.id, article_id) for article_id in article_ids
    ]
    companion_id = _upsert_companion_feed(conn, source.id)
    conn.execute(t"""
        WITH moved_items AS (
            UPDATE items SET feed_id = {companion_id}
            WHERE feed_id = {source.id} AND article_id = ANY({withheld_ids}::bigint[])
        )
        UPDATE articles SET feed_id = {companion_id} WHERE id = ANY({withheld_ids}::bigint[])
    """)
    move_articles_to_scope(conn, withheld_ids, companion_id)


def _detach_starred_revision(conn: Connection, feed_id: int, article_id: int) -> int:
    """Returns the id of the article to withhold: `article_id`, or a copy if others starred an earlier revision.

    In that case the original reverts to that revision and leaves the feed, so that only its stars show it.
    """
    owner_ids = list_owning_star_holders(conn, article_id, feed_id)
    query = t"""
        SELECT max(revision_id) FROM reactions
        WHERE article_id = {article_id} AND user_id <> ALL({owner_ids}::bigint[])
    """
    if not (revision_id := fetch_scalar(conn, query)):
        return article_id
    copy_id = copy_article_for_feed(conn, article_id, feed_id, owner_ids)
    cancel_jobs(conn, [JobType.PAGE], [article_id])
    enqueue_jobs(conn, JobType.PREPROCESS, [article_id], priority=Priority.BACKFILL)
    restore_revision(conn, article_id, revision_id)
    conn.execute(t"""
        UPDATE articles SET feed_id = NULL, page_key = NULL, site_key = NULL, text_source = 'feed'
        WHERE id = {article_id}
    """)
    return copy_id


def _upsert_companion_feed(conn: Connection, feed_id: int) -> int:
    """Upserts the feed's companion with the feed's name, site, folder and owner's subscription. Returns its id."""
    query = t"""
        INSERT INTO feeds (
            source_type, visibility, paused, parent_feed_id, url, host, title, site_url, folder, owner_id
        )
        SELECT 'withheld', 'private', true, id, 'https://withheld.invalid/' || id, host, name, 'https://' || site,
            folder, owner_id
        FROM feeds WHERE id = {feed_id}
        ON CONFLICT (parent_feed_id) DO UPDATE
            SET title = excluded.title, folder = excluded.folder, owner_id = excluded.owner_id
        RETURNING id
    """
    companion_id: int = fetch_scalar(conn, query)
    conn.execute(t"""
        INSERT INTO subscriptions (user_id, feed_id, choice, title, has_own_folder, folder_id)
        SELECT u.id, c.id, coalesce(s.choice, CASE WHEN f.visibility = 'opt-in' THEN 'mute' END),
            coalesce(s.title, ''), coalesce(s.has_own_folder, false), s.folder_id
        FROM feeds c JOIN feeds f ON f.id = c.parent_feed_id
        JOIN users u ON coalesce(c.owner_id = u.id, u.role = 'admin')
        LEFT JOIN subscriptions s ON s.user_id = u.id AND s.feed_id = f.id
        WHERE c.id = {companion_id}
        ON CONFLICT (user_id, feed_id) DO UPDATE SET (choice, title, has_own_folder, folder_id)
            = (excluded.choice, excluded.title, excluded.has_own_folder, excluded.folder_id)
    """)
    return companion_id


def _release_articles(conn: Connection, source: IngestSource) -> None:
    """Moves the items of the feed's companion back to the feed.

    The empty companion remains, because its owner's old digests and settings may refer to it.
    """
    if not (companion_id := find_companion_feed_id(conn, source.id)):
        return
    query = t"""
        WITH moved_items AS (UPDATE items SET feed_id = {source.id} WHERE feed_id = {companion_id})
        UPDATE articles SET feed_id = {source.id} WHERE feed_id = {companion_id} RETURNING id
    """
    scope = source.id if source.visibility == Visibility.PRIVATE else 0
    move_articles_to_scope(conn, fetch_column(conn, query), scope)
