"""Loads articles for one viewer, and defines the SQL condition for article visibility.

A viewer gets the revision that they starred. The id of a merged article loads its survivor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from string.templatelib import Template
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from psycopg import sql

from db.analysis.stories import resolve_story_ids
from db.analysis.summary_sentences import SummarySentence, build_summary
from db.connection import Connection, build_column_list, fetch_record, fetch_records, fetch_scalar
from db.feeds.merged_articles import build_resolved_id, resolve_article_ids
from db.feeds.revisions import SUMMARY_JSONPATH
from db.item_kinds import ItemKind
from db.text.plain_text import build_article_text_columns, resolve_article_text

# Older articles count as read, unless they were marked unread. This bounds both the unread list and the number of rows
# written when the whole list is marked read.
MAX_UNREAD_AGE = timedelta(days=30)

_MEDIA_COLUMN_NAMES = ("image_url", "enclosure_url", "enclosure_type")


@dataclass(slots=True)
class ArticleListItem:
    id: int
    title: str
    url: str | None
    author: str | None
    feed_id: int | None  # the feed displayed to this viewer; None if they may see none of its feeds
    feed_name: str | None
    site: str | None  # of that feed
    published: datetime
    language: str
    category: str | None
    story_id: int
    reprint: bool  # repeats another article of its story
    word_count: int
    partial: bool
    kind: ItemKind
    publisher: str | None  # the source that an aggregator feed names
    discussion_url: str | None
    duration: int | None  # of its audio or video, in seconds
    summary_sentences: list[SummarySentence]  # empty unless loaded with `include_summaries`
    is_auto_read: bool  # older than `MAX_UNREAD_AGE`, and not marked unread
    reactions: list[str]
    outlets: int = 1  # its story's outlet count for this viewer; set by the caller
    collapsed_articles: Sequence[ArticleListItem] = ()  # its story's other articles, in a list grouped by story

    @property
    def outlet(self) -> str:
        name = format_outlet_name(self.feed_name or "", self.publisher)
        return name or (urlsplit(self.url or "").hostname or "A removed feed").removeprefix("www.")

    @property
    def summary(self) -> list[str]:
        return build_summary(self.summary_sentences)

    @property
    def read(self) -> bool:
        return self.is_auto_read or "read" in self.reactions

    @property
    def starred(self) -> bool:
        return "star" in self.reactions


class ArticleBody(NamedTuple):
    title: str
    url: str | None
    text: str  # one paragraph per line
    html: str  # sanitised
    image_url: str | None
    enclosure_url: str | None
    enclosure_type: str | None
    phrases: list[str]  # empty until the article is analysed
    has_later_edit: bool  # the title or text has changed since the viewer starred it


class FullArticle(NamedTuple):
    """An article with its HTML, for client apps and exports."""

    id: int
    title: str
    url: str | None
    author: str | None
    published: datetime
    arrived_at: datetime  # when it first appeared in lists, which is when it was analysed
    html: str
    image_url: str | None
    enclosure_url: str | None
    enclosure_type: str | None
    feed_id: int | None
    feed_name: str | None
    folder: str | None
    read: bool
    starred: bool
    source_name: str | None = None  # its feed's name when it was starred or, if imported, its original feed's
    source_url: str | None = None  # the site of an imported article's original feed


def format_outlet_name(feed_name: str, publisher: str | None) -> str:
    """Formats an outlet's name. `publisher` is the feed's unverified claim, so `feed_name` is included too."""
    return f"{publisher} via {feed_name}" if publisher and feed_name and publisher != feed_name else feed_name


def build_visibility_condition(article_alias: str, viewer_id: int) -> Template:
    """Builds the condition that `viewer_id` may see the article.

    It holds if a feed visible to them lists it, if it was retained for them, or if they starred it and it is public.
    """
    return t"""(
        (
            SELECT count(*) FROM items i JOIN visible_feeds({viewer_id}) USING (feed_id)
            WHERE i.article_id = {article_alias:i}.id
        ) > 0
        OR {viewer_id} = ANY({article_alias:i}.retained_for)
        OR {article_alias:i}.scope = 0 AND (
            SELECT count(*) FROM reactions
            WHERE (user_id, article_id, reaction_type) = ({viewer_id}, {article_alias:i}.id, 'star')
        ) > 0
    )"""


def _build_auto_read_condition(article_alias: str, viewer_id: int) -> Template:
    return t"""(
        {article_alias:i}.published < now() - {MAX_UNREAD_AGE}
        AND NOT EXISTS (SELECT FROM unread_overrides WHERE user_id = {viewer_id} AND article_id = {article_alias:i}.id)
    )"""


def _build_reaction_types_array(article_alias: str, viewer_id: int) -> Template:
    return t"""ARRAY(
        SELECT reaction_type FROM reactions WHERE user_id = {viewer_id} AND article_id = {article_alias:i}.id
    )"""


def _build_starred_revision_join(article_alias: str, viewer_id: int) -> Template:
    """Builds the joins of the viewer's star as `star`, and of its revision as `v`. Either may be missing."""
    return t"""
        LEFT JOIN LATERAL (
            SELECT revision_id, source_name FROM reactions
            WHERE (user_id, article_id, reaction_type) = ({viewer_id}, {article_alias:i}.id, 'star') LIMIT 1
        ) star ON true
        LEFT JOIN LATERAL (SELECT * FROM article_revisions WHERE id = star.revision_id LIMIT 1) v ON true
    """


def _build_revision_columns(*column_names: str) -> Template:
    """Builds columns that come from the revision `v` if there is one, else from the article `a`."""
    return sql.SQL(", ").join(
        t"CASE WHEN v.id IS NULL THEN a.{name:i} ELSE v.{name:i} END AS {name:i}" for name in column_names
    )


def build_display_feed_query(article_alias: str, viewer_id: int) -> Template:
    """Builds a lateral subquery for one visible feed that lists the article: a followed one, else an unmuted one."""
    # The inner LIMIT forces a lookup by primary key. Given a plain join, the planner can choose a merge join that
    # scans `feeds` for each article, because the random ids of personal feeds skew its estimate of the range.
    return t"""
        SELECT f.feed_id AS id, f.title AS name, f.site, f.folder_path AS folder,
            CASE WHEN f.source_type = 'saved' THEN {article_alias:i}.publisher ELSE f.title END AS source_name
        FROM items i, LATERAL (SELECT * FROM reader_feeds({viewer_id}) WHERE feed_id = i.feed_id LIMIT 1) f
        WHERE i.article_id = {article_alias:i}.id
        ORDER BY f.choice IS NOT DISTINCT FROM 'mute', f.choice IS NULL AND f.visibility = 'opt-in',
            f.feed_id <> {article_alias:i}.feed_id, f.feed_id
        LIMIT 1
    """


def load_article_list_items(
    conn: Connection, viewer_id: int, article_ids: list[int], *, include_summaries: bool = False
) -> list[ArticleListItem]:
    """Loads the analysed articles that are visible to `viewer_id`, in the order of `article_ids`."""
    articles = _select_list_items(conn, viewer_id, "article_id", article_ids, include_summaries)
    articles_by_id = {article.id: article for article in articles}
    redirects = _load_redirects(conn, set(article_ids).difference(articles_by_id))
    survivors = _select_list_items(conn, viewer_id, "article_id", list(redirects.values()), include_summaries)
    articles_by_id |= {article.id: article for article in survivors}
    current_ids = dict.fromkeys(redirects.get(article_id, article_id) for article_id in article_ids)
    return [articles_by_id[article_id] for article_id in current_ids if article_id in articles_by_id]


def _load_redirects(conn: Connection, article_ids: set[int]) -> dict[int, int]:
    return {old_id: new_id for old_id, new_id in resolve_article_ids(conn, article_ids).items() if old_id != new_id}


def list_story_articles(
    conn: Connection, viewer_id: int, story_ids: list[int], *, include_summaries: bool = False
) -> list[ArticleListItem]:
    """Lists the stories' articles visible to `viewer_id`, most central first. Accepts the ids of merged stories."""
    current_story_ids = list(resolve_story_ids(conn, story_ids).values())
    return _select_list_items(conn, viewer_id, "story_id", current_story_ids, include_summaries)


def _select_list_items(
    conn: Connection,
    viewer_id: int,
    id_column: Literal["article_id", "story_id"],
    ids: list[int],
    include_summaries: bool,
) -> list[ArticleListItem]:
    if not ids:
        return []
    query = t"""
        SELECT a.id, {_build_revision_columns("title", "url", "author", "partial", "discussion_url"):q},
            f.id AS feed_id, coalesce(f.name, star.source_name) AS feed_name, f.site, a.published,
            n.language, n.category, n.story_id, n.reprint,
            CASE WHEN v.html <> a.html THEN v.word_count ELSE n.word_count END AS word_count,
            {_build_auto_read_condition("a", viewer_id):q} AS is_auto_read,
            a.kind, a.publisher, a.duration,
            CASE WHEN NOT {include_summaries} THEN '[]' WHEN v.id IS NOT NULL AND v.html <> a.html THEN v.sentences
                ELSE jsonb_path_query_array(n.sentences, {SUMMARY_JSONPATH:l}) END AS summary_sentences,
            {_build_reaction_types_array("a", viewer_id):q} AS reactions
        FROM analyses n JOIN articles a ON a.id = n.article_id
        LEFT JOIN LATERAL ({build_display_feed_query("a", viewer_id):q}) f ON true
        {_build_starred_revision_join("a", viewer_id):q}
        WHERE n.{id_column:i} = ANY({ids:b}::bigint[])
            AND (f.id IS NOT NULL OR {build_visibility_condition("a", viewer_id):q})
        ORDER BY n.centrality DESC, a.id
    """
    return fetch_records(conn, ArticleListItem, query)


def load_full_articles(conn: Connection, viewer_id: int, article_ids: list[int]) -> list[FullArticle]:
    """Loads the articles that are visible to `viewer_id`, in unspecified order."""
    current_ids = list(resolve_article_ids(conn, article_ids).values())
    query = t"""
        SELECT a.id, a.published, coalesce(n.analysed_at, a.first_seen) AS arrived_at,
            {_build_revision_columns("title", "url", "author", "html", *_MEDIA_COLUMN_NAMES):q},
            f.id AS feed_id, coalesce(f.name, star.source_name) AS feed_name, f.folder,
            coalesce(star.source_name, f.source_name) AS source_name, a.publisher_url AS source_url,
            'read' = ANY(r.reaction_types) OR {_build_auto_read_condition("a", viewer_id):q} AS read,
            'star' = ANY(r.reaction_types) AS starred
        FROM articles a LEFT JOIN analyses n ON n.article_id = a.id
        CROSS JOIN LATERAL (SELECT {_build_reaction_types_array("a", viewer_id):q} AS reaction_types OFFSET 0) r
        LEFT JOIN LATERAL ({build_display_feed_query("a", viewer_id):q}) f ON true
        {_build_starred_revision_join("a", viewer_id):q}
        WHERE a.id = ANY({current_ids:b}::bigint[])
            AND (f.id IS NOT NULL OR {build_visibility_condition("a", viewer_id):q})
    """
    return fetch_records(conn, FullArticle, query)


def is_article_visible(conn: Connection, viewer_id: int, article_id: int) -> bool:
    query = t"""
        SELECT {build_visibility_condition("a", viewer_id):q}
        FROM articles a WHERE id = {build_resolved_id(article_id):q}
    """
    return bool(fetch_scalar(conn, query))


def find_article_body(
    conn: Connection, viewer_id: int, article_id: int, *, use_latest_revision: bool = False
) -> ArticleBody | None:
    """Returns the revision that the viewer starred, unless there is none or `use_latest_revision` is set."""
    column_names = ("title", "url", "text", "html", *_MEDIA_COLUMN_NAMES)
    columns = build_column_list(column_names, "a") if use_latest_revision else _build_revision_columns(*column_names)
    query = t"""
        SELECT {columns:q}, v.id IS NOT NULL AND (v.title, v.html) <> (a.title, a.html) AS has_later_edit,
            CASE WHEN n.article_id IS NULL OR NOT {use_latest_revision} AND v.html <> a.html THEN '{{}}'
                ELSE n.phrases END AS phrases
        FROM articles a LEFT JOIN analyses n ON n.article_id = a.id
        {_build_starred_revision_join("a", viewer_id):q}
        WHERE a.id = {build_resolved_id(article_id):q} AND {build_visibility_condition("a", viewer_id):q}
    """
    body = fetch_record(conn, ArticleBody, query)
    return body and body._replace(text=resolve_article_text(body.text, body.html))


def load_article_texts(conn: Connection, article_ids: list[int]) -> dict[int, str]:
    """Loads plain text by article id. The caller must check visibility."""
    rows = conn.execute(t"""
        SELECT id, {build_article_text_columns("a"):q} FROM articles a WHERE id = ANY({article_ids:b}::bigint[])
    """)
    return {row.id: resolve_article_text(row.text, row.html) for row in rows}
