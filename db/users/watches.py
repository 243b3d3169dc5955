"""Stores watches: names for which a reader is shown every mention."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import Literal, TypedDict

from psycopg.types.json import Jsonb

from db.connection import Connection, build_column_list, fetch_column, fetch_records, fetch_scalar
from db.users.selected_folders import FolderSelectionTable, SelectedFolderId, load_selected_feed_ids
from nlp.phrase_matching import compile_phrase
from nlp.search_tokens import SEARCH_STEMMER_LANGUAGES

WebhookFormat = Literal["json", "slack", "discord", "ntfy"]


class Webhook(TypedDict):
    """A webhook's configuration. It is stored as JSON, so the keys must not change."""

    url: str  # a credential: anyone who has it can post to the webhook
    format: WebhookFormat
    secret: str  # the key that signs each request


@dataclass(frozen=True, slots=True)
class Watch:
    """A watch. It is written to `watches` as JSON, so the field names must match the column names."""

    id: int = 0  # 0 until it is stored
    name: str = ""
    aliases: list[str] = field(default_factory=list)
    exclusions: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)  # if not empty, the text must also mention one of these
    folder_ids: list[SelectedFolderId] = field(default_factory=list)  # empty means all
    folders: list[str] = field(default_factory=list)  # the paths of `folder_ids`; not stored
    match_case: bool = False  # applies to `names`
    in_today: bool = True
    alert_by_mail: bool = False
    webhook: Webhook | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.aliases

    @property
    def rule_key(self) -> Hashable:
        """A key that is equal for watches that match the same texts."""
        return self.names, tuple(self.exclusions), tuple(self.requires), self.match_case

    @property
    def has_alerts(self) -> bool:
        return self.alert_by_mail or bool(self.webhook)


_WATCH_FOLDERS = FolderSelectionTable("watch_folders", "watch_id", "watches")
_WATCH_SETTING_COLUMNS = build_column_list(
    column.name for column in fields(Watch) if column.name not in ("id", "folder_ids", "folders")
)
_WATCH_COLUMNS = t"id, {_WATCH_SETTING_COLUMNS:q}, {_WATCH_FOLDERS.build_columns():q}"


def list_watches(conn: Connection, user_id: int) -> list[Watch]:
    query = t"SELECT {_WATCH_COLUMNS:q} FROM watches WHERE user_id = {user_id} ORDER BY id"
    return fetch_records(conn, Watch, query)


def load_watches(conn: Connection, watch_ids: list[int]) -> dict[int, Watch]:
    """Loads watches by id. The caller must check ownership."""
    query = t"SELECT {_WATCH_COLUMNS:q} FROM watches WHERE id = ANY({watch_ids}::bigint[])"
    return {watch.id: watch for watch in fetch_records(conn, Watch, query)}


def find_watch(conn: Connection, user_id: int, watch_id: int) -> Watch | None:
    return next((watch for watch in list_watches(conn, user_id) if watch.id == watch_id), None)


def upsert_watch(conn: Connection, user_id: int, watch: Watch) -> int:
    """Inserts `watch`, or updates it if it has an id, and rebuilds its `alert_phrases`. Returns its id."""
    watch_id = watch.id
    row_json = Jsonb(asdict(watch) | {"user_id": user_id})
    columns = t"{_WATCH_SETTING_COLUMNS:q}, user_id"
    values_query = t"SELECT {columns:q} FROM jsonb_populate_record(NULL::watches, {row_json})"
    if watch_id:
        conn.execute(t"UPDATE watches SET ({columns:q}) = ({values_query:q}) WHERE id = {watch_id}")
        conn.execute(t"DELETE FROM alert_phrases WHERE watch_id = {watch_id}")
    else:
        watch_id = fetch_scalar(conn, t"INSERT INTO watches ({columns:q}) {values_query:q} RETURNING id")
    _WATCH_FOLDERS.replace_rows(conn, watch_id, watch.folder_ids)
    if watch.has_alerts:
        conn.execute(t"""
            INSERT INTO alert_phrases (phrase_tokens, longest_key, shortest_key, watch_id)
            SELECT key, value ->> 0, value ->> -1, {watch_id} FROM jsonb_each({Jsonb(_build_lookup_keys(watch))})
        """)
    return watch_id


def delete_watch(conn: Connection, user_id: int, watch_id: int) -> bool:
    return conn.execute(t"DELETE FROM watches WHERE user_id = {user_id} AND id = {watch_id}").rowcount > 0


def _build_lookup_keys(watch: Watch) -> dict[str, list[str]]:
    """Maps each tokenisation of the watch's names, one per stemmer language, to its index keys, longest first."""
    phrases = (
        compile_phrase(name, language)
        for name in watch.names
        for language in (*sorted(SEARCH_STEMMER_LANGUAGES), "und")
    )
    return {phrase.tokens.lower(): sorted(phrase.keys, key=len, reverse=True) for phrase in phrases}


def list_watch_candidate_ids(conn: Connection, user_id: int, watch: Watch, since: datetime, limit: int) -> list[int]:
    """Lists the newest articles of the watch's feeds that contain one of its index keys, and so may match it."""
    feed_ids = fetch_column(conn, t"SELECT feed_id FROM followed_feeds({user_id})")
    if watch.folder_ids:
        feed_ids = sorted(load_selected_feed_ids(conn, user_id, watch.folder_ids).intersection(feed_ids))
    index_keys = sorted({keys[0] for keys in _build_lookup_keys(watch).values()})
    query = t"""
        SELECT article_id FROM documents d
        WHERE search_keys(tokens) COLLATE "C" && {index_keys}::text[] AND published >= {since}
            AND EXISTS (SELECT FROM items WHERE article_id = d.article_id AND feed_id = ANY({feed_ids}::bigint[]))
        ORDER BY published DESC LIMIT {limit}
    """
    return [row.article_id for row in conn.execute(query, prepare=False)]


def load_followed_feed_ids_by_article(conn: Connection, user_id: int, article_ids: list[int]) -> dict[int, list[int]]:
    """Loads, by article id, the feeds that list the article and that `user_id` follows."""
    query = t"""
        SELECT article_id, array_agg(feed_id) FROM items JOIN followed_feeds({user_id}) USING (feed_id)
        WHERE article_id = ANY({article_ids:b}::bigint[]) GROUP BY article_id
    """
    return dict(conn.execute(query))
