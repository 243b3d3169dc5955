"""Imports and exports a reader's starred articles."""

from db.connection import Connection
from db.reading.article_lists import START_CURSOR, list_starred_cursors
from db.reading.imports import IMPORT_BATCH_SIZE, ImportEntry, ImportResult, enqueue_import, find_import_result
from db.users.accounts import User
from presentation.formats.starred_file import parse_starred_file, serialize_starred_file
from presentation.services.articles.article_details import get_full_articles

__all__ = ["IMPORT_BATCH_SIZE", "ImportEntry", "ImportResult"]

MAX_EXPORTED_STAR_COUNT = 1_000_000


def start_star_import(conn: Connection, user: User, file_data: bytes) -> None:
    """Parses another feed reader's export, and enqueues its entries for the crawler to store."""
    enqueue_import(conn, user.id, parse_starred_file(file_data))


def find_star_import_progress(conn: Connection, user: User) -> ImportResult | None:
    return find_import_result(conn, user.id)


def export_stars(conn: Connection, user: User) -> bytes:
    """Serializes the reader's starred articles with their HTML, most recently starred first."""
    article_ids = [cursor.id for cursor in list_starred_cursors(conn, user.id, START_CURSOR, MAX_EXPORTED_STAR_COUNT)]
    return serialize_starred_file(get_full_articles(conn, user, article_ids))
