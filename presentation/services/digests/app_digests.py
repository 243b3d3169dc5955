"""Lists, loads and marks a reader's digests for client apps, which treat them as the items of a feed."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from db.connection import Connection
from db.digests.digest_marks import load_digest_marks, set_digest_marks
from db.digests.digests import list_digests, load_digests_by_id
from db.reading.visible_articles import MAX_UNREAD_AGE
from db.users.accounts import User
from presentation.digest.digest_views import filter_visible_digests
from presentation.formats.digest_view import DigestView

MAX_APP_DIGEST_COUNT = 1000


class DigestStatus(NamedTuple):
    digest_id: int
    created_at: datetime
    is_read: bool
    is_starred: bool


def list_digest_statuses(conn: Connection, user: User) -> list[DigestStatus]:
    """Lists the newest digests. One that no app has marked counts as read once it is older than `MAX_UNREAD_AGE`."""
    marks_by_digest_id, statuses = load_digest_marks(conn, user.id), []
    for digest in list_digests(conn, user.id, limit=MAX_APP_DIGEST_COUNT):
        _, is_read, is_starred = marks_by_digest_id.get(digest.id, (0, None, None))
        if is_read is None:
            is_read = digest.created_at < datetime.now(UTC) - MAX_UNREAD_AGE
        statuses.append(DigestStatus(digest.id, digest.created_at, is_read, bool(is_starred)))
    return statuses


def load_own_digests(conn: Connection, user: User, digest_ids: Iterable[int]) -> list[DigestView]:
    """Omits the ids that are not digests of `user`."""
    return filter_visible_digests(conn, user.id, load_digests_by_id(conn, user.id, *digest_ids))


def mark_digests(
    conn: Connection, user: User, digest_ids: list[int], mark_type: Literal["read", "starred"], is_marked: bool
) -> None:
    """Ignores the ids that are not digests of `user`."""
    set_digest_marks(conn, user.id, digest_ids, mark_type, is_marked)
