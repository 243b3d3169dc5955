"""Stores briefings, other than each reader's personal one, and their digests."""

from dataclasses import dataclass, field, fields
from datetime import date, datetime
from string.templatelib import Template
from typing import Literal

from psycopg.types.json import Jsonb

from db.connection import Connection, build_column_list, fetch_column, fetch_records, fetch_scalar
from db.digests.digest_records import Digest
from db.digests.digests import DigestHistory, merge_digest_histories, parse_digest_row, serialise_digest_content
from db.feeds.visibility import Visibility
from db.queue.jobs import JobType, Priority, cancel_jobs, enqueue_jobs
from db.users.selected_folders import FolderSelectionTable, SelectedFolderId


@dataclass(frozen=True, slots=True)
class Briefing:
    """A briefing. It is written to `briefings` as JSON, so the field names must match the column names."""

    id: int = 0  # 0 until it is stored
    owner_id: int = 0
    name: str = ""
    # The sources are `folder_ids` and `feeds` (all feeds if both are empty), filtered by category and language.
    folder_ids: list[SelectedFolderId] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # the paths of `folder_ids`; not stored
    feeds: list[int] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)
    topics: list[str] = field(default_factory=list)
    watches: list[int] = field(default_factory=list)  # ids of the owner's watches
    length: int = 15
    top_stories: bool = True
    weekdays: list[int] = field(default_factory=lambda: [1, 2, 3, 4, 5])
    hours: list[int] = field(default_factory=lambda: [7])
    zone: str = "UTC"
    reviewed: bool = False
    review_minutes: int | None = None  # the delay after which a draft is sent automatically
    due_at: datetime | None = None
    atom_secret: str | None = None
    share_secret: str | None = None


@dataclass(frozen=True, slots=True)
class BriefingIssue:
    """A digest of a briefing, with its audience and draft state."""

    digest: Digest
    briefing_id: int
    for_team: bool  # built without the owner's personal data
    draft: bool
    send_at: datetime | None


@dataclass(frozen=True, slots=True)
class BriefingIssueListItem:
    id: int
    day: date
    made_at: datetime


@dataclass(frozen=True, slots=True)
class SourceCandidate:
    """A feed that a briefing's owner may see."""

    feed_id: int
    default_name: str  # not the owner's own title for it
    visibility: Visibility
    is_followed: bool


_BRIEFING_FOLDERS = FolderSelectionTable("briefing_folders", "briefing_id", "briefings")
_BRIEFING_SETTING_COLUMNS = build_column_list(
    column.name for column in fields(Briefing) if column.name not in ("id", "folder_ids", "folders")
)
_BRIEFING_COLUMNS = t"id, {_BRIEFING_SETTING_COLUMNS:q}, {_BRIEFING_FOLDERS.build_columns():q}"


def _select_briefings(conn: Connection, column_name: str, value: object) -> list[Briefing]:
    query = t"SELECT {_BRIEFING_COLUMNS:q} FROM briefings WHERE {column_name:i} = {value} ORDER BY lower(name)"
    return fetch_records(conn, Briefing, query)


def list_briefings(conn: Connection, owner_id: int) -> list[Briefing]:
    return _select_briefings(conn, "owner_id", owner_id)


def list_all_briefings(conn: Connection) -> list[Briefing]:
    return fetch_records(conn, Briefing, t"SELECT {_BRIEFING_COLUMNS:q} FROM briefings")


def find_briefing(conn: Connection, briefing_id: int) -> Briefing | None:
    return next(iter(_select_briefings(conn, "id", briefing_id)), None)


def lock_briefing(conn: Connection, briefing_id: int) -> Briefing | None:
    """Locks the briefing until the transaction ends, and returns it. Lock it before its job."""
    conn.execute(t"SELECT FROM briefings WHERE id = {briefing_id} FOR NO KEY UPDATE")
    return find_briefing(conn, briefing_id)


def find_briefing_by_secret(
    conn: Connection, secret_column: Literal["atom_secret", "share_secret"], secret: str
) -> Briefing | None:
    return next(iter(_select_briefings(conn, secret_column, secret)), None)


def upsert_briefing(conn: Connection, briefing: Briefing) -> int:
    """Inserts `briefing`, or updates it if it has an id. Returns its id."""
    columns = _BRIEFING_SETTING_COLUMNS
    values_query = t"SELECT {columns:q} FROM jsonb_populate_record(NULL::briefings, {Jsonb(briefing)})"
    if briefing_id := briefing.id:
        conn.execute(t"UPDATE briefings SET ({columns:q}) = ({values_query:q}) WHERE id = {briefing_id}")
    else:
        briefing_id = fetch_scalar(conn, t"INSERT INTO briefings ({columns:q}) {values_query:q} RETURNING id")
    _BRIEFING_FOLDERS.replace_rows(conn, briefing_id, briefing.folder_ids)
    return briefing_id


def list_source_candidates(conn: Connection, owner_id: int) -> list[SourceCandidate]:
    query = t"""
        SELECT feed_id, name AS default_name, visibility,
            feed_id IN (SELECT feed_id FROM followed_feeds({owner_id})) AS is_followed
        FROM visible_feeds({owner_id}) JOIN feeds ON id = feed_id ORDER BY feed_id
    """
    return fetch_records(conn, SourceCandidate, query)


def enqueue_briefing_job(conn: Connection, briefing_id: int) -> None:
    """Enqueues the briefing's job, which discards the result of a running attempt."""
    enqueue_jobs(conn, JobType.BRIEFING, [briefing_id], priority=Priority.URGENT)


def set_briefing_due_at(conn: Connection, briefing_id: int, due_at: datetime) -> None:
    conn.execute(t"UPDATE briefings SET due_at = {due_at} WHERE id = {briefing_id}")


def delete_briefing(conn: Connection, briefing_id: int) -> None:
    with conn.transaction():
        cancel_jobs(conn, [JobType.BRIEFING], [briefing_id])
        conn.execute(t"DELETE FROM briefings WHERE id = {briefing_id}")


def _select_issues(conn: Connection, clauses: Template) -> list[BriefingIssue]:
    """Selects issues. `clauses` starts at WHERE, and refers to `digests` and `briefings` by table name."""
    rows = conn.execute(t"""
        SELECT digests.id, owner_id AS user_id, day, kind, made_at, content, briefing_id, for_team, draft, send_at
        FROM digests JOIN briefings ON briefings.id = briefing_id {clauses:q}
    """)
    return [BriefingIssue(parse_digest_row(row), row.briefing_id, row.for_team, row.draft, row.send_at) for row in rows]


def find_briefing_issue(conn: Connection, digest_id: int) -> BriefingIssue | None:
    return next(iter(_select_issues(conn, t"WHERE digests.id = {digest_id}")), None)


def find_briefing_draft(conn: Connection, briefing_id: int) -> BriefingIssue | None:
    return next(iter(_select_issues(conn, t"WHERE briefings.id = {briefing_id} AND draft")), None)


def list_briefings_with_drafts(conn: Connection, owner_id: int) -> list[tuple[int, str]]:
    """Lists the id and name of each briefing that has a draft awaiting review by `owner_id`."""
    query = t"""
        SELECT b.id, b.name FROM briefings b JOIN digests d ON d.briefing_id = b.id
        WHERE owner_id = {owner_id} AND draft AND coalesce(send_at > now(), true) ORDER BY b.name
    """
    return conn.execute(query).fetchall()


def load_recent_briefing_issues(conn: Connection, briefing_id: int, limit: int | None) -> list[BriefingIssue]:
    """Loads up to `limit` sent issues, newest first."""
    clauses = t"WHERE briefings.id = {briefing_id} AND NOT draft ORDER BY digests.id DESC LIMIT {limit}"
    return _select_issues(conn, clauses)


def list_briefing_issues(
    conn: Connection, briefing_id: int, limit: int, *, before_id: int | None = None, for_team: bool = False
) -> list[BriefingIssueListItem]:
    """Lists up to `limit` sent issues, newest first. `for_team` excludes those built for the owner alone."""
    query = t"""
        SELECT id, day, made_at FROM digests
        WHERE briefing_id = {briefing_id} AND NOT draft AND for_team >= {for_team} AND coalesce(id < {before_id}, true)
        ORDER BY id DESC LIMIT {limit}
    """
    return fetch_records(conn, BriefingIssueListItem, query)


def load_briefing_history(conn: Connection, briefing_id: int, digest_count: int) -> DigestHistory:
    query = t"SELECT history FROM digests WHERE briefing_id = {briefing_id} ORDER BY id DESC LIMIT {digest_count}"
    return merge_digest_histories(fetch_column(conn, query))


def insert_briefing_draft(conn: Connection, issue: BriefingIssue, history: DigestHistory) -> int:
    digest = issue.digest
    query = t"""
        INSERT INTO digests (briefing_id, day, kind, made_at, created_at, history, content, for_team, draft, send_at)
        VALUES (
            {issue.briefing_id}, {digest.day}, 'daily', {digest.made_at}, {digest.made_at}, {Jsonb(history)},
            {serialise_digest_content(digest)}, {issue.for_team}, true, {issue.send_at}
        )
        RETURNING id
    """
    return int(fetch_scalar(conn, query))


def update_briefing_issue(conn: Connection, issue: BriefingIssue) -> None:
    """Updates an issue. Its history gains the stories that an editor added, and keeps those that they removed."""
    story_ids = [story.id for story in issue.digest.stories]
    conn.execute(t"""
        UPDATE digests SET content = {serialise_digest_content(issue.digest)}, draft = {issue.draft},
            send_at = {issue.send_at}, history = jsonb_set(history, '{{stories}}', to_jsonb(ARRAY(
                SELECT jsonb_array_elements(history -> 'stories')::bigint UNION SELECT unnest({story_ids}::bigint[])
            )))
        WHERE id = {issue.digest.id}
    """)


def delete_briefing_draft(conn: Connection, digest_id: int) -> None:
    conn.execute(t"DELETE FROM digests WHERE id = {digest_id} AND draft")
