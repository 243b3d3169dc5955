"""Loads and stores articles for the crawler. Every writer must hold `lock_articles`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from operator import attrgetter
from typing import Literal

from psycopg.types.json import Jsonb

from db.connection import Connection, build_column_list, fetch_column, fetch_records, fetch_scalar
from db.feeds.feed_urls import extract_host
from db.feeds.revisions import REVISION_FIELD_NAMES, list_ids_starred_at_current_revision, preserve_starred_revision
from db.item_kinds import ItemKind
from db.queue.jobs import JobType, cancel_jobs, enqueue_jobs
from db.text.plain_text import resolve_article_text


@dataclass(slots=True)
class Article:
    id: int
    feed_id: int | None
    url: str | None
    title: str
    published: datetime
    is_backfill: bool = False
    author: str | None = None
    text: str = ""
    html: str = ""
    partial: bool = False
    tags: list[str] = field(default_factory=list)
    image_url: str | None = None
    enclosure_url: str | None = None
    enclosure_type: str | None = None
    duration: int | None = None  # seconds
    kind: ItemKind = "report"
    discussion_url: str | None = None
    publisher: str | None = None
    publisher_url: str | None = None
    text_source: Literal["awaited", "feed", "page"] = "feed"
    fetch_count: int = 0
    page_key: int | None = None
    site_key: int | None = None
    paragraph_hashes: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class PageFetchTarget:
    """The inputs for fetching an article's page."""

    url: str | None
    feed_url: str
    selector: str | None
    title: str
    is_page_pending: bool  # the article has not been enqueued for preprocessing yet


_ARTICLE_FIELD_NAMES = [article_field.name for article_field in fields(Article)]
_MUTABLE_FIELD_NAMES = [
    name for name in _ARTICLE_FIELD_NAMES if name not in ("id", "feed_id", "published", "is_backfill")
]
_ARTICLE_COLUMNS = build_column_list(_ARTICLE_FIELD_NAMES)
_MUTABLE_COLUMNS = build_column_list(_MUTABLE_FIELD_NAMES)
_get_revision_fields = attrgetter(*REVISION_FIELD_NAMES)


def load_articles(conn: Connection, article_ids: Iterable[int]) -> dict[int, Article]:
    if not (article_ids := list(article_ids)):
        return {}
    articles = fetch_records(
        conn, Article, t"SELECT {_ARTICLE_COLUMNS:q} FROM articles WHERE id = ANY({article_ids}::bigint[]) ORDER BY id"
    )
    for article in articles:
        article.text = resolve_article_text(article.text, article.html)
    return {article.id: article for article in articles}


def load_page_fetch_targets(conn: Connection, article_ids: Iterable[int]) -> dict[int, PageFetchTarget]:
    rows = conn.execute(
        t"""
        SELECT a.id, a.url, coalesce(f.url, '') AS feed_url, f.selector, a.title, a.text_source
        FROM articles a LEFT JOIN feeds s ON s.id = a.feed_id
        LEFT JOIN feeds f ON f.id = coalesce(s.parent_feed_id, s.id) AND f.state <> 'suspended'
        WHERE a.id = ANY({list(article_ids)}::bigint[])
        """
    )
    return {
        row.id: PageFetchTarget(row.url, row.feed_url, row.selector, row.title, row.text_source == "awaited")
        for row in rows
    }


def reserve_article_ids(conn: Connection, count: int) -> list[int]:
    query = t"SELECT nextval(pg_get_serial_sequence('articles', 'id')) FROM generate_series(1, {count})"
    return fetch_column(conn, query) if count else []


def insert_articles(conn: Connection, articles: Sequence[Article], priorities: Mapping[int, int]) -> None:
    if not articles:
        return
    conn.execute(
        t"""
        INSERT INTO articles (scope, {_ARTICLE_COLUMNS:q}) OVERRIDING SYSTEM VALUE
        SELECT (SELECT CASE WHEN visibility = 'private' THEN id ELSE 0 END FROM feeds WHERE id = n.feed_id),
            {_ARTICLE_COLUMNS:q}
        FROM jsonb_populate_recordset(NULL::articles, {Jsonb(articles)}) n
        """
    )
    _enqueue_preprocessing(conn, [article.id for article in articles if article.text_source != "awaited"], priorities)


def update_articles(conn: Connection, articles: Sequence[Article], priorities: Mapping[int, int]) -> None:
    """Updates `articles`, and enqueues preprocessing for each that became final or has a changed title or text.

    Their stars keep the previous content.
    """
    if not articles:
        return
    article_ids = [article.id for article in articles]
    starred_articles = load_articles(conn, list_ids_starred_at_current_revision(conn, article_ids))
    for article in articles:
        if (old := starred_articles.get(article.id)) and _get_revision_fields(old) != _get_revision_fields(article):
            preserve_starred_revision(conn, article.id)
    rows = conn.execute(
        t"""
        UPDATE articles a SET ({_MUTABLE_COLUMNS:q}) = ({build_column_list(_MUTABLE_FIELD_NAMES, "n"):q}),
            revision = a.revision + (
                a.text_source <> 'awaited' AND (a.title <> n.title OR coalesce(a.text <> n.text, a.html <> n.html))
            )::int
        FROM jsonb_populate_recordset(NULL::articles, {Jsonb(articles)}) n, articles old
        WHERE a.id = ANY({article_ids}::bigint[]) AND a.id = n.id AND old.id = a.id
        RETURNING a.id, a.revision > old.revision AS is_revised,
            old.text_source = 'awaited' AND a.text_source <> 'awaited' AS became_final
        """
    ).fetchall()
    _enqueue_preprocessing(conn, [row.id for row in rows if row.is_revised or row.became_final], priorities)
    if revised_ids := [row.id for row in rows if row.is_revised]:
        cancel_jobs(conn, [JobType.ANALYSE], revised_ids)


def _group_by_priority(article_ids: Iterable[int], priorities: Mapping[int, int]) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for article_id in article_ids:
        groups[priorities[article_id]].append(article_id)
    return groups


def _enqueue_preprocessing(conn: Connection, article_ids: Iterable[int], priorities: Mapping[int, int]) -> None:
    for priority, group in _group_by_priority(article_ids, priorities).items():
        enqueue_jobs(conn, JobType.PREPROCESS, group, priority=priority)


def enqueue_page_fetches(
    conn: Connection, articles: Iterable[Article], priorities: Mapping[int, int], not_before: datetime | None = None
) -> None:
    hosts_by_id = {article.id: extract_host(article.url or "") for article in articles}
    for priority, article_ids in _group_by_priority(hosts_by_id, priorities).items():
        enqueue_jobs(
            conn,
            JobType.PAGE,
            article_ids,
            hosts=map(hosts_by_id.__getitem__, article_ids),
            priority=priority,
            not_before=not_before,
        )


def load_recent_paragraph_hashes(
    conn: Connection, site_keys: Iterable[int], articles_per_site: int
) -> dict[int, dict[int, list[int]]]:
    """Loads the paragraph hashes of each site's latest `articles_per_site` articles, by site key and article id."""
    rows = conn.execute(
        t"""
        SELECT site.key, a.id, a.paragraph_hashes FROM unnest({list(site_keys)}::bigint[]) AS site (key), LATERAL (
            SELECT id, paragraph_hashes FROM articles WHERE site_key = site.key
            ORDER BY id DESC LIMIT {articles_per_site}
        ) a
        """,
        binary=True,
    )
    hashes_by_site: dict[int, dict[int, list[int]]] = defaultdict(dict)
    for site_key, article_id, paragraph_hashes in rows:
        hashes_by_site[site_key][article_id] = paragraph_hashes
    return hashes_by_site


def load_max_article_id(conn: Connection) -> int:
    return int(fetch_scalar(conn, "SELECT coalesce(max(id), 0) FROM articles"))


def count_articles_after(conn: Connection, article_id: int) -> int:
    return int(fetch_scalar(conn, t"SELECT count(*) FROM articles WHERE id > {article_id}"))
