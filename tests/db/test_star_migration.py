"""Migration 029 records the source of existing stars, and shows no secret in the headline of a hidden one."""

from datetime import UTC, datetime

from db.connection import fetch_column
from db.migrate import apply_migrations, migrate_database
from db.reading.withheld_stars import list_withheld_stars
from tests.support.factories import insert_row

SECRET = "5f3a9c21b7d84e60"


def test_existing_stars_are_migrated(conn):
    conn.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with conn.transaction():
        apply_migrations(conn, 0, 25)
    reader_id, owner_id = (insert_row(conn, "users", email=f"{name}@example.org") for name in ("reader", "owner"))
    shared_id = insert_row(conn, "feeds", url="https://a.invalid/rss", host="a.invalid", title="Gazette")
    private_columns = {"visibility": "private", "previous_visibility": "shared", "owner_id": owner_id}
    private_id = insert_row(conn, "feeds", url=f"https://b.invalid/{SECRET}", host="b.invalid", **private_columns)
    for feed_id, title in [(shared_id, "Ferry"), (private_id, "Mill"), (private_id, f"Subscribe at {SECRET}")]:
        scope = feed_id if feed_id == private_id else 0
        article_id = insert_row(
            conn, "articles", feed_id=feed_id, scope=scope, title=title, published=datetime.now(UTC)
        )
        insert_row(conn, "items", feed_id=feed_id, article_id=article_id)
        insert_row(conn, "reactions", user_id=reader_id, article_id=article_id, reaction_type="star")

    migrate_database(conn)

    assert fetch_column(conn, "SELECT source_name FROM reactions ORDER BY article_id") == ["Gazette", None, None]
    assert [star.title for star in list_withheld_stars(conn, reader_id)] == ["Untitled", "Mill"]
