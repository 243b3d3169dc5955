"""Caches articles' pictures. The crawler fetches each when it is first requested."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from db.connection import Connection, fetch_record, fetch_records
from db.feeds.feed_urls import extract_host
from db.feeds.merged_articles import resolve_article_id, resolve_article_ids
from db.queue.jobs import JobType, Priority, enqueue_jobs

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_PICTURES_PER_ARTICLE = 200


@dataclass(frozen=True, slots=True)
class PictureContent:
    media_type: str
    width: int | None  # None for SVG
    height: int | None
    data: bytes


@dataclass(frozen=True, slots=True)
class Picture:
    id: int
    article_id: int
    url: str  # the publisher's URL
    width: int | None  # None until it is stored
    height: int | None
    is_stored: bool
    has_failed: bool


@dataclass(frozen=True, slots=True)
class PictureFetchTarget:
    """The inputs for fetching a picture."""

    id: int
    url: str
    feed_url: str


_PICTURE_COLUMNS = (
    t"id, article_id, url, width, height, data IS NOT NULL AS is_stored, retry_at IS NOT NULL AS has_failed"
)


def find_picture_nodes(tree: LexborHTMLParser) -> list[tuple[LexborNode, str]]:
    """Finds each element that displays a picture, with the name of the attribute that holds its URL."""
    return [(node, "src" if node.tag == "img" else "poster") for node in tree.css("img[src], video[poster]")]


def extract_picture_urls(html: str) -> list[str]:
    """Extracts the picture URLs from an article's `html`, in document order."""
    from selectolax.lexbor import LexborHTMLParser  # imported lazily: most processes never need it

    return [
        url for node, attribute in find_picture_nodes(LexborHTMLParser(html)) if (url := node.attributes[attribute])
    ]


def enqueue_picture_fetches(
    conn: Connection, article_id: int, priority: Priority, url_filter: str | None = None
) -> dict[str, Picture]:
    """Enqueues fetches for an article's pictures that are not stored or are due for a retry.

    Returns the pictures of all of its revisions by URL, or only the one whose URL equals `url_filter`.
    """
    article_id = resolve_article_id(conn, article_id)
    revisions = conn.execute(t"""
        SELECT image_url, html FROM articles WHERE id = {article_id}
        UNION ALL
        SELECT image_url, html FROM article_revisions
        WHERE id IN (SELECT revision_id FROM reactions WHERE article_id = {article_id})
    """)
    all_urls = (url for revision in revisions for url in (revision.image_url, *extract_picture_urls(revision.html)))
    if not (urls := list(dict.fromkeys(filter(None, all_urls)))):
        return {}
    urls = [url for url in urls if url_filter in (None, url)]
    with conn.transaction():
        conn.execute(
            t"""
            INSERT INTO pictures AS p (article_id, url)
            SELECT id, requested.url FROM articles,
                unnest({urls[:MAX_PICTURES_PER_ARTICLE]}::text[]) WITH ORDINALITY AS requested (url, input_index)
            WHERE id = {article_id}
            ORDER BY input_index DESC FOR KEY SHARE OF articles  -- the crawler claims the newest row first
            ON CONFLICT (article_id, md5(url)) DO UPDATE
                SET requested_at = now(), retry_at = CASE WHEN p.retry_at > now() THEN p.retry_at END
                WHERE p.requested_at < now() - interval '1 day' OR p.retry_at <= now()
            """
        )
        query = t"SELECT {_PICTURE_COLUMNS:q} FROM pictures WHERE article_id = {article_id} AND url = ANY({urls})"
        pictures = fetch_records(conn, Picture, query)
        # A separate host key keeps a host's pictures from queueing behind its pages.
        hosts_by_id = {
            picture.id: f"{extract_host(picture.url)} (pictures)"
            for picture in pictures
            if not (picture.is_stored or picture.has_failed)
        }
        enqueue_jobs(
            conn, JobType.PICTURE, hosts_by_id, hosts=hosts_by_id.values(), priority=priority, has_input_changed=False
        )
    return {picture.url: picture for picture in pictures}


def prefetch_pictures(conn: Connection, article_ids: Iterable[int]) -> None:
    """Enqueues picture fetches for those of `article_ids` whose pictures have never been requested."""
    query = t"""
        SELECT id FROM articles a
        WHERE id = ANY({list(article_ids)}::bigint[]) AND (image_url IS NOT NULL OR html LIKE '%<img%')
            AND NOT EXISTS (SELECT FROM pictures WHERE article_id = a.id) ORDER BY id
    """
    for article in conn.execute(query).fetchall():
        enqueue_picture_fetches(conn, article.id, Priority.NORMAL)


def load_lead_pictures(conn: Connection, article_ids: Iterable[int]) -> dict[int, Picture]:
    """Loads each article's lead picture, if it has been requested. The caller must check the articles' visibility."""
    current_ids = resolve_article_ids(conn, article_ids)
    query = t"""
        SELECT {_PICTURE_COLUMNS:q} FROM pictures p
        WHERE article_id = ANY({list(current_ids.values())}::bigint[])
            AND url = (SELECT image_url FROM articles WHERE id = p.article_id)
    """
    pictures = {picture.article_id: picture for picture in fetch_records(conn, Picture, query)}
    return {
        requested_id: pictures[current_id] for requested_id, current_id in current_ids.items() if current_id in pictures
    }


def find_picture(conn: Connection, picture_id: int) -> Picture | None:
    return fetch_record(conn, Picture, t"SELECT {_PICTURE_COLUMNS:q} FROM pictures WHERE id = {picture_id}")


def find_picture_content(conn: Connection, picture_id: int) -> PictureContent | None:
    query = t"SELECT media_type, width, height, data FROM pictures WHERE id = {picture_id} AND data IS NOT NULL"
    return fetch_record(conn, PictureContent, query)


def load_picture_fetch_targets(conn: Connection, picture_ids: Iterable[int]) -> dict[int, PictureFetchTarget]:
    query = t"""
        SELECT p.id, p.url, coalesce(f.url, '') AS feed_url FROM pictures p JOIN articles a ON a.id = p.article_id
        LEFT JOIN feeds s ON s.id = a.feed_id
        LEFT JOIN feeds f ON f.id = coalesce(s.parent_feed_id, s.id) AND f.state <> 'suspended'
        WHERE p.id = ANY({list(picture_ids)}::bigint[])
    """
    return {target.id: target for target in fetch_records(conn, PictureFetchTarget, query)}


def store_picture_content(conn: Connection, picture_id: int, content: PictureContent) -> None:
    query = t"""
        UPDATE pictures SET media_type = {content.media_type}, width = {content.width}, height = {content.height},
            data = {content.data}, retry_at = NULL
        WHERE id = {picture_id}
    """
    conn.execute(query)


def record_picture_failure(conn: Connection, picture_id: int, retry_at: datetime) -> None:
    """Sets `retry_at`, unless an earlier fetch stored the picture: that copy remains valid."""
    conn.execute(t"UPDATE pictures SET retry_at = {retry_at} WHERE id = {picture_id} AND data IS NULL")


def evict_pictures(conn: Connection, max_bytes: int) -> None:
    """Evicts the least recently requested pictures beyond `max_bytes`, ignoring those of starred articles."""
    query = t"""
        DELETE FROM pictures WHERE id IN (
            SELECT id FROM (
                SELECT id, sum(octet_length(data)) OVER (ORDER BY requested_at DESC, id DESC) AS bytes FROM pictures p
                WHERE NOT EXISTS (SELECT FROM reactions WHERE article_id = p.article_id AND reaction_type = 'star')
            ) cached WHERE bytes > {max_bytes}
        )
    """
    conn.execute(query)
