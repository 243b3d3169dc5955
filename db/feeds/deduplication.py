"""Merges and splits articles that several feeds list.

Feeds share an article only while its content is the same in each, so that no feed can alter another's article.
Every caller must hold `lock_articles`.
"""

from collections.abc import Sequence
from string.templatelib import Template
from typing import Any

from psycopg import sql

from db.connection import Connection, build_column_list, fetch_column, fetch_scalar
from db.feeds.alert_candidates import copy_alert_states, record_relisted_alert_candidates
from db.feeds.feed_urls import extract_host
from db.feeds.merged_articles import resolve_article_ids
from db.feeds.retention import delete_article_analyses, delete_articles
from db.feeds.revisions import REVISION_FIELD_NAMES, preserve_starred_revision
from db.queue.jobs import JobType, Priority, enqueue_jobs

_COPIED_COLUMNS = t"""url, title, author, published, first_seen, text, html, partial, tags, image_url, enclosure_url,
    text_source, page_key, kind, discussion_url, enclosure_type, duration, publisher"""


def _list_duplicate_pairs(conn: Connection, article_ids: Sequence[int]) -> list[Any]:
    """Pairs each of `article_ids` with a duplicate, if it has one. The lower id is the original, which is kept."""
    query = t"""
        SELECT DISTINCT ON (a.id) least(a.id, t.id) AS original_id, greatest(a.id, t.id) AS duplicate_id,
            CASE WHEN a.id > t.id THEN a.is_backfill ELSE t.is_backfill END AS is_backfill
        FROM articles a JOIN articles t ON t.page_key = a.page_key AND t.id <> a.id AND a.scope = 0 AND t.scope = 0
        JOIN items ai ON ai.article_id = a.id JOIN feeds af ON af.id = ai.feed_id
        JOIN items ti ON ti.article_id = t.id JOIN feeds tf ON tf.id = ti.feed_id
        WHERE a.id = ANY({article_ids}::bigint[])
            -- A non-backfill article is never merged into an older backfill article.
            AND CASE WHEN a.id < t.id THEN a.is_backfill <= t.is_backfill ELSE t.is_backfill <= a.is_backfill END
            -- One feed may list a page twice under two links. Items with the same link are a series on that page.
            AND NOT EXISTS (
                SELECT FROM items x JOIN items y USING (feed_id, page_hash)
                WHERE x.article_id = a.id AND y.article_id = t.id
            )
            AND (
                -- The items' sources are identical, and both feeds have the same extraction settings.
                ai.source_hash = ti.source_hash
                    AND (af.feed_text_only, af.selector) IS NOT DISTINCT FROM (tf.feed_text_only, tf.selector)
                -- Or both have their final text, and no displayed field differs.
                OR 'awaited' NOT IN (a.text_source, t.text_source)
                    AND (a.title, a.author, a.image_url, a.enclosure_url, a.discussion_url, a.publisher)
                        IS NOT DISTINCT FROM
                        (t.title, t.author, t.image_url, t.enclosure_url, t.discussion_url, t.publisher)
                    AND (a.html = t.html OR a.text_source = 'page' AND t.text_source = 'page'
                        AND (ai.page_hash = ti.page_hash OR a.url = t.url OR a.text = t.text))
                    AND greatest(a.published - t.published, t.published - a.published) < interval '1 day'
            )
        ORDER BY a.id, t.id
    """
    return conn.execute(query).fetchall() if article_ids else []


def merge_duplicates(conn: Connection, article_ids: Sequence[int]) -> None:
    """Merges each of `article_ids` with a duplicate from another feed. The duplicate's id leads to the original."""
    merged_ids: set[int] = set()
    relisted_ids = []
    for original_id, duplicate_id, is_backfill in _list_duplicate_pairs(conn, article_ids):
        if merged_ids & {original_id, duplicate_id} or _has_common_star_holder(conn, original_id, duplicate_id):
            continue
        _merge_article(conn, duplicate_id, original_id)
        merged_ids.add(duplicate_id)
        if not is_backfill:
            relisted_ids.append(original_id)
    record_relisted_alert_candidates(conn, list(resolve_article_ids(conn, relisted_ids).values()))


def _has_common_star_holder(conn: Connection, first_id: int, second_id: int) -> bool:
    """Returns whether one user starred both articles. A merge would lose one of the two stars."""
    query = t"""
        SELECT EXISTS (
            SELECT FROM reactions x JOIN reactions y USING (user_id, reaction_type)
            WHERE x.article_id = {first_id} AND y.article_id = {second_id} AND reaction_type = 'star'
        )
    """
    return bool(fetch_scalar(conn, query))


def _merge_article(conn: Connection, duplicate_id: int, original_id: int) -> None:
    delete_article_analyses(conn, [duplicate_id])
    copy_alert_states(conn, duplicate_id, original_id)
    # The row lock waits for concurrent reactions to the duplicate, so that they are moved too.
    has_different_content = fetch_scalar(
        conn,
        t"""
        SELECT ({build_column_list(REVISION_FIELD_NAMES, "d"):q})
            IS DISTINCT FROM ({build_column_list(REVISION_FIELD_NAMES, "o"):q})
        FROM articles d, articles o WHERE d.id = {duplicate_id} AND o.id = {original_id} FOR UPDATE OF d
        """,
    )
    if has_different_content:
        preserve_starred_revision(conn, duplicate_id)
    _move_references(conn, duplicate_id, original_id)
    delete_articles(conn, [duplicate_id])
    # Reset `analysed_at`: the article is new to the readers of the feed that has just listed it.
    conn.execute(t"""
        UPDATE analyses SET analysed_at = now() FROM articles a
        WHERE article_id = a.id AND a.id = {original_id} AND a.published > now() - interval '1 day'
    """)


def _move_references(conn: Connection, duplicate_id: int, original_id: int) -> None:
    """Points the rows that refer to `duplicate_id` at `original_id`, unless that has an equivalent row."""

    def build_move(table: str, *key_columns: str) -> Template:
        keys = [*key_columns, "article_id"]
        moved_key = sql.SQL(", ").join([*(t"x.{column:i}" for column in key_columns), t"{original_id}"])
        return t"""
            UPDATE {table:i} x SET article_id = {original_id} WHERE article_id = {duplicate_id} AND NOT EXISTS (
                SELECT FROM {table:i} y WHERE ({build_column_list(keys, "y"):q}) = ({moved_key:q})
            )
        """

    conn.execute(t"""
        WITH moved_reactions AS ({build_move("reactions", "user_id", "reaction_type"):q}),
            moved_overrides AS ({build_move("unread_overrides", "user_id"):q}),
            moved_signals AS ({build_move("profile_signals", "user_id", "reaction_type"):q}),
            moved_pending_signals AS ({build_move("pending_signals", "user_id"):q}),
            moved_corrections AS ({build_move("corrections"):q}),
            moved_pictures AS ({build_move("pictures", "url"):q}),
            moved_items AS ({build_move("items", "feed_id"):q}),
            moved_redirects AS (UPDATE merged_articles SET article_id = {original_id} WHERE article_id = {duplicate_id})
        INSERT INTO merged_articles (id, article_id) VALUES ({duplicate_id}, {original_id})
    """)
    conn.execute(t"""
        WITH redundant_signals AS (DELETE FROM profile_signals WHERE article_id = {duplicate_id})
        UPDATE pictures o
        SET (media_type, width, height, data, retry_at) = (d.media_type, d.width, d.height, d.data, NULL)
        FROM pictures d
        WHERE o.article_id = {original_id} AND d.article_id = {duplicate_id} AND d.url = o.url
            AND o.data IS NULL AND d.data IS NOT NULL
    """)


def split_shared_articles(
    conn: Connection, feed_id: int, article_ids: Sequence[int] | None = None, *, is_private: bool = False
) -> dict[int, int]:
    """Gives `feed_id` its own copy of each shared article in `article_ids`, or of all if that is None.

    `is_private` means that the copies are about to become private, so only the owner's stars may move to them.
    Returns the ids of the copies by original id.
    """
    list_star_holders = list_owning_star_holders if is_private else _list_exclusive_star_holders
    return {
        article_id: copy_article_for_feed(conn, article_id, feed_id, list_star_holders(conn, article_id, feed_id))
        for article_id in reassign_shared_articles(conn, feed_id, article_ids)
    }


def copy_article_for_feed(conn: Connection, article_id: int, feed_id: int, star_holder_ids: Sequence[int]) -> int:
    """Points the item of `feed_id` at a new copy of the article, and returns the copy's id.

    Read states, pictures and alerts are copied. The stars of `star_holder_ids` move to the copy.
    """
    [copy] = conn.execute(t"""
        WITH copy AS (
            INSERT INTO articles (feed_id, is_backfill, {_COPIED_COLUMNS:q})
            SELECT {feed_id}, is_backfill OR first_seen < now() - interval '1 day', {_COPIED_COLUMNS:q}
            FROM articles WHERE id = {article_id} RETURNING id, url, text_source
        ), updated_items AS (
            UPDATE items SET article_id = copy.id FROM copy WHERE feed_id = {feed_id} AND article_id = {article_id}
        ), copied_reactions AS (
            INSERT INTO reactions (user_id, article_id, reaction_type, created_at)
            SELECT user_id, copy.id, reaction_type, created_at FROM reactions, copy
            WHERE article_id = {article_id} AND reaction_type = 'read'
        ), copied_overrides AS (
            INSERT INTO unread_overrides (user_id, article_id)
            SELECT user_id, copy.id FROM unread_overrides, copy WHERE article_id = {article_id}
        ), moved_stars AS (
            UPDATE reactions SET article_id = copy.id FROM copy
            WHERE article_id = {article_id} AND reaction_type = 'star' AND user_id = ANY({star_holder_ids}::bigint[])
            RETURNING user_id
        ), moved_signals AS (
            UPDATE profile_signals SET article_id = copy.id FROM copy
            WHERE article_id = {article_id} AND reaction_type = 'star' AND user_id IN (TABLE moved_stars)
        ), copied_pictures AS (
            INSERT INTO pictures (article_id, url, media_type, width, height, data)
            SELECT copy.id, p.url, media_type, width, height, data FROM pictures p, copy
            WHERE article_id = {article_id} AND data IS NOT NULL AND EXISTS (TABLE moved_stars)
        )
        SELECT id, url, text_source FROM copy
    """)
    _enqueue_article_processing(conn, [copy], Priority.NORMAL)
    copy_alert_states(conn, article_id, copy.id)
    return int(copy.id)


def list_owning_star_holders(conn: Connection, article_id: int, feed_id: int) -> list[int]:
    """Lists the users who starred the article and own `feed_id`. The admins own a feed that has no owner."""
    query = t"""
        SELECT u.id FROM reactions r JOIN users u ON u.id = r.user_id JOIN feeds f ON f.id = {feed_id}
        WHERE r.article_id = {article_id} AND r.reaction_type = 'star' AND coalesce(f.owner_id = u.id, u.role = 'admin')
    """
    return fetch_column(conn, query)


def _list_exclusive_star_holders(conn: Connection, article_id: int, feed_id: int) -> list[int]:
    """Lists the users who starred the article and follow it only through `feed_id`."""
    query = t"""
        SELECT user_id FROM reactions r WHERE article_id = {article_id} AND reaction_type = 'star' AND (
            SELECT bool_and(feed_id = {feed_id}) FROM items JOIN followed_feeds(r.user_id) USING (feed_id)
            WHERE article_id = {article_id}
        )
    """
    return fetch_column(conn, query)


def reassign_shared_articles(conn: Connection, feed_id: int, article_ids: Sequence[int] | None = None) -> list[int]:
    """Makes another feed the primary feed of each article that `feed_id` shares. Returns the shared articles' ids.

    `article_ids`, unless None, limits the articles considered.
    """
    query = t"""
        WITH shared AS (
            SELECT DISTINCT ON (o.article_id) o.article_id, o.feed_id
            FROM items i JOIN items o ON o.article_id = i.article_id AND o.feed_id <> i.feed_id
            WHERE i.feed_id = {feed_id} AND ({article_ids}::bigint[] IS NULL OR i.article_id = ANY({article_ids}))
            ORDER BY o.article_id, o.id
        ), reassigned AS (
            UPDATE articles a SET feed_id = s.feed_id FROM shared s WHERE a.id = s.article_id AND a.feed_id = {feed_id}
        )
        SELECT article_id FROM shared
    """
    return [row.article_id for row in conn.execute(query, prepare=False)]


def update_article_scope(conn: Connection, feed_id: int, *, is_private: bool) -> None:
    """Moves a feed's articles into its private scope or the shared one, and enqueues them for analysis there."""
    split_shared_articles(conn, feed_id, is_private=is_private)
    article_ids = fetch_column(conn, t"SELECT id FROM articles WHERE feed_id = {feed_id}")
    move_articles_to_scope(conn, article_ids, feed_id if is_private else 0)


def move_articles_to_scope(conn: Connection, article_ids: Sequence[int], scope: int) -> None:
    """Sets the scope of articles that one feed lists, and enqueues them for analysis there."""
    delete_article_analyses(conn, article_ids)
    rows = conn.execute(t"""
        UPDATE articles SET scope = {scope}, revision = revision + 1,
            -- Otherwise an old article would be treated as new once it is analysed again.
            is_backfill = is_backfill OR first_seen < now() - interval '1 day'
        WHERE id = ANY({article_ids}::bigint[]) RETURNING id, url, text_source, is_backfill
    """).fetchall()
    # The ir tier checks only articles of normal priority against watches.
    _enqueue_article_processing(conn, [row for row in rows if not row.is_backfill], Priority.NORMAL)
    _enqueue_article_processing(conn, [row for row in rows if row.is_backfill], Priority.BACKFILL)
    merge_duplicates(conn, article_ids)


def _enqueue_article_processing(conn: Connection, rows: Sequence[Any], priority: int) -> None:
    page_hosts_by_id = {row.id: extract_host(row.url) for row in rows if row.text_source == "awaited"}
    enqueue_jobs(
        conn,
        JobType.PAGE,
        page_hosts_by_id,
        hosts=page_hosts_by_id.values(),
        priority=priority,
        has_input_changed=False,
    )
    enqueue_jobs(
        conn, JobType.PREPROCESS, (row.id for row in rows if row.id not in page_hosts_by_id), priority=priority
    )
