"""Renames and merges folders, and keeps filters, watches and briefings on their feeds when those are refiled.

Every function runs inside the caller's transaction.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from string.templatelib import Template

from db.connection import Connection, fetch_column, fetch_scalar
from db.feeds.folders import FOLDER_SEPARATOR, list_folder_feed_ids

_REFERENCE_TABLES = {"watch_folders": "watch_id", "briefing_folders": "briefing_id"}


def lock_folders(conn: Connection) -> None:
    """Serialises changes of folders until the transaction ends. Take it after `lock_articles`."""
    conn.execute("SELECT lock_folders()")


def _build_subtree_condition(path_column: str, root_path: str) -> Template:
    return t"starts_with({path_column:i} || {FOLDER_SEPARATOR}, {root_path + FOLDER_SEPARATOR})"


def rename_folder(conn: Connection, user_id: int, path: str, new_path: str) -> None:
    """Moves a reader's folder and its subfolders to `new_path`. Each merges into a folder that exists there."""
    lock_folders(conn)
    subtree = conn.execute(t"""
        SELECT id, path FROM folders WHERE user_id = {user_id} AND {_build_subtree_condition("path", path):q}
        ORDER BY length(path)
    """).fetchall()
    # Free the old paths first, because `new_path` may lie inside them. No valid path holds a control character.
    conn.execute(t"UPDATE folders SET path = chr(1) || id WHERE id = ANY({[row.id for row in subtree]}::bigint[])")
    target_ids_by_source_id = {}
    for folder_id, old_path in subtree:
        target_path = new_path + old_path.removeprefix(path)
        query = t"SELECT id FROM folders WHERE user_id = {user_id} AND md5(path) = md5({target_path})"
        if target_id := fetch_scalar(conn, query):
            target_ids_by_source_id[folder_id] = target_id
            feed_ids = list_folder_feed_ids(conn, user_id, [folder_id])
            _copy_references(conn, user_id, folder_id, target_id, feed_ids)
        else:
            *parent_names, name = target_path.split(FOLDER_SEPARATOR)
            conn.execute(t"""
                UPDATE folders SET name = {name}, path = {target_path},
                    parent_id = ensure_folder({user_id}, {FOLDER_SEPARATOR.join(parent_names)})
                WHERE id = {folder_id}
            """)
    for source_id, target_id in reversed(target_ids_by_source_id.items()):
        _delete_references(conn, source_id)
        for table in ("subscriptions", "default_folders"):
            conn.execute(t"UPDATE {table:i} SET folder_id = {target_id} WHERE folder_id = {source_id}")
        conn.execute(t"DELETE FROM folders WHERE id = {source_id}")


def _copy_references(
    conn: Connection, user_id: int, source_id: int, target_id: int | None, moved_feed_ids: Sequence[int]
) -> None:
    """Extends the references to `source_id` to `moved_feed_ids`, which are now in `target_id`, or in no folder.

    If the target holds other feeds, a filter is copied to each moved feed, so that it hides nothing new.
    """
    is_target_exclusive = target_id and set(list_folder_feed_ids(conn, user_id, [target_id])) <= set(moved_feed_ids)
    scopes = (
        t"SELECT {target_id}::bigint, NULL::bigint"
        if is_target_exclusive
        else t"SELECT NULL::bigint, unnest({moved_feed_ids}::bigint[])"
    )
    conn.execute(t"""
        INSERT INTO filters (user_id, folder_id, feed_id, action, field, phrases, exempt_feed_ids)
        SELECT user_id, scope.*, action, field, phrases, exempt_feed_ids
        FROM filters f, ({scopes:q}) scope (folder_id, feed_id)
        WHERE f.folder_id = {source_id} AND (scope.feed_id = ANY(exempt_feed_ids)) IS NOT TRUE ORDER BY f.id
    """)
    for table, owner_column in _REFERENCE_TABLES.items():
        conn.execute(t"""
            INSERT INTO {table:i} ({owner_column:i}, folder_id, position)
            SELECT {owner_column:i}, {target_id}::bigint, position FROM {table:i} WHERE folder_id = {source_id}
            ON CONFLICT DO NOTHING
        """)


def _delete_references(conn: Connection, folder_id: int) -> None:
    for table in ("filters", *_REFERENCE_TABLES):
        conn.execute(t"DELETE FROM {table:i} WHERE folder_id = {folder_id}")


@contextmanager
def preserve_folder_references(conn: Connection, feed_ids: Sequence[int], user_id: int | None = None) -> Iterator[None]:
    """Wraps the refiling of `feed_ids`. The references to a folder that loses its last feeds follow those feeds.

    That includes a folder whose last feeds were in a subfolder. `user_id` is the only reader affected, or None for all.
    """
    lock_folders(conn)
    query = t"""
        SELECT o.user_id, r.feed_id, o.id AS folder_id, r.folder_id = o.id AS is_direct
        FROM folders o, reader_feeds(o.user_id) r
        WHERE o.id IN (
                SELECT folder_id FROM filters UNION SELECT folder_id FROM watch_folders
                UNION SELECT folder_id FROM briefing_folders
            )
            AND o.user_id = coalesce({user_id}, o.user_id) AND r.feed_id = ANY({feed_ids}::bigint[])
            AND starts_with(r.folder_path || {FOLDER_SEPARATOR}, o.path || {FOLDER_SEPARATOR})
    """
    feed_ids_by_folder = defaultdict(list)
    direct_folder_ids = set()
    for row in conn.execute(query):
        feed_ids_by_folder[row.user_id, row.folder_id].append(row.feed_id)
        if row.is_direct:
            direct_folder_ids.add(row.folder_id)
    yield
    for (reader_id, source_id), moved_feed_ids in feed_ids_by_folder.items():
        folder_ids = dict(conn.execute(t"SELECT feed_id, folder_id FROM reader_feeds({reader_id})").fetchall())
        if source_id in folder_ids.values():
            continue
        remaining_feed_ids = list_folder_feed_ids(conn, reader_id, [source_id])
        if remaining_feed_ids and source_id not in direct_folder_ids:
            continue
        feed_ids_by_target = defaultdict(list)
        for feed_id in set(moved_feed_ids).difference(remaining_feed_ids):
            feed_ids_by_target[folder_ids[feed_id]].append(feed_id)
        for target_id, target_feed_ids in feed_ids_by_target.items():
            _copy_references(conn, reader_id, source_id, target_id, target_feed_ids)
        if not remaining_feed_ids:
            _delete_references(conn, source_id)


def list_default_folder_feeds(conn: Connection, path: str) -> dict[int, str]:
    """Maps each shared or opt-in feed in the default folder `path` or a subfolder to its default folder."""
    query = t"""
        SELECT id, folder FROM feeds
        WHERE visibility IN ('shared', 'opt-in') AND {_build_subtree_condition("folder", path):q}
    """
    return dict(conn.execute(query).fetchall())


def list_linked_default_paths(conn: Connection, user_id: int, path: str) -> list[str]:
    """Lists the default folders whose feeds the reader's folder at `path` receives."""
    query = t"""
        SELECT d.path FROM default_folders d JOIN folders o ON o.id = d.folder_id
        WHERE d.user_id = {user_id} AND o.path = {path} ORDER BY d.path
    """
    return fetch_column(conn, query)


def rename_default_path(conn: Connection, path: str, new_path: str) -> None:
    """Renames a default folder, and the folder of each reader who has not renamed or moved theirs."""
    lock_folders(conn)
    _rename_linked_folders(conn, path, new_path)
    is_in_subtree = _build_subtree_condition("path", path)
    links = conn.execute(t"""
        SELECT array_agg(user_id) AS user_ids, array_agg(path) AS paths, array_agg(folder_id) AS folder_ids
        FROM default_folders WHERE {is_in_subtree:q}
    """).fetchone()
    assert links
    old_links = t"""
        SELECT *, {new_path} || substr(path, {len(path) + 1}) AS new_path
        FROM unnest({links.user_ids}::bigint[], {links.paths}::text[], {links.folder_ids}::bigint[])
            AS link (user_id, path, folder_id)
    """
    conn.execute(t"""
        DELETE FROM default_folders d WHERE {is_in_subtree:q} AND NOT EXISTS (
            SELECT FROM feeds f
            WHERE f.visibility = 'private' AND f.folder = d.path AND coalesce(f.owner_id = d.user_id, true)
        )
    """)
    conn.execute(t"""
        INSERT INTO default_folders (user_id, path, folder_id)
        SELECT user_id, new_path, folder_id FROM ({old_links:q}) l ON CONFLICT DO NOTHING
    """)
    # If the new path was already linked to another folder, the feeds stay in the folder that the reader named.
    conn.execute(t"""
        INSERT INTO subscriptions AS s (user_id, feed_id, has_own_folder, folder_id)
        SELECT l.user_id, f.id, true, l.folder_id FROM ({old_links:q}) l
        JOIN default_folders d ON d.user_id = l.user_id AND d.path = l.new_path AND d.folder_id <> l.folder_id
        JOIN feeds f ON f.visibility IN ('shared', 'opt-in') AND f.folder = l.path
        ON CONFLICT (user_id, feed_id) DO UPDATE SET has_own_folder = true, folder_id = excluded.folder_id
        WHERE NOT s.has_own_folder
    """)
    conn.execute(t"""
        UPDATE feeds SET folder = {new_path} || substr(folder, {len(path) + 1})
        WHERE visibility IN ('shared', 'opt-in') AND {_build_subtree_condition("folder", path):q}
    """)


def _rename_linked_folders(conn: Connection, path: str, new_path: str) -> None:
    query = t"""
        SELECT d.user_id, d.path AS default_path, o.path FROM default_folders d JOIN folders o ON o.id = d.folder_id
        WHERE starts_with({path + FOLDER_SEPARATOR}, d.path || {FOLDER_SEPARATOR})
            OR starts_with({new_path + FOLDER_SEPARATOR}, d.path || {FOLDER_SEPARATOR})
    """
    links_by_user: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for row in conn.execute(query):
        links_by_user[row.user_id][row.default_path] = row.path
    for user_id, links in links_by_user.items():
        current_path = links.pop(path, None)
        if current_path and current_path == _translate_default_path(links, path):
            rename_folder(conn, user_id, current_path, _translate_default_path(links, new_path))


def _translate_default_path(reader_paths_by_default_path: dict[str, str], default_path: str) -> str:
    """Replaces the longest linked prefix of `default_path` with the reader's path for it."""
    names = default_path.split(FOLDER_SEPARATOR)
    for depth in range(len(names), 0, -1):
        if reader_path := reader_paths_by_default_path.get(FOLDER_SEPARATOR.join(names[:depth])):
            return FOLDER_SEPARATOR.join([reader_path, *names[depth:]])
    return default_path
