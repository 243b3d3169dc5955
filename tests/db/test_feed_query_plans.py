"""Loading articles reads a bounded number of `feeds` rows, however many personal feeds other readers have."""

from db.connection import fetch_column, fetch_scalar
from db.feeds.personal_feeds import PERSONAL_FEED_ID_RANGE
from db.reading.visible_articles import load_full_articles
from db.users.accounts import insert_user

SHARED_FEED_COUNT = 100
PERSONAL_FEED_COUNT = 20_000


def count_feed_rows_read(conn) -> int:
    return fetch_scalar(
        conn, "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 'feeds'::regclass"
    )


def test_loading_articles_reads_one_feed_row_per_item(conn):
    reader = insert_user(conn, "ann@example.org")
    conn.execute(t"""
        INSERT INTO feeds (url, host) SELECT 'https://shared.example/' || n, 'shared.example'
        FROM generate_series(1, {SHARED_FEED_COUNT}::int) n
    """)
    conn.execute("INSERT INTO articles (title, published, feed_id) SELECT 'Title', now(), id FROM feeds")
    conn.execute("INSERT INTO items (feed_id, article_id) SELECT feed_id, id FROM articles")
    conn.execute(t"INSERT INTO subscriptions (user_id, feed_id, choice) SELECT {reader.id}, id, 'follow' FROM feeds")
    conn.execute(t"""
        INSERT INTO feeds (id, url, host, visibility) OVERRIDING SYSTEM VALUE
        SELECT {PERSONAL_FEED_ID_RANGE.start} + n, 'https://personal.example/' || n, 'personal.example', 'personal'
        FROM generate_series(1, {PERSONAL_FEED_COUNT}::int) n
    """)
    conn.execute("ANALYZE feeds, articles, items, subscriptions")
    article_ids = fetch_column(conn, "SELECT id FROM articles")

    with conn.transaction():
        initial_row_count = count_feed_rows_read(conn)
        articles = load_full_articles(conn, reader.id, article_ids)
        row_count = count_feed_rows_read(conn) - initial_row_count

    assert [article.feed_name for article in articles] == ["shared.example"] * SHARED_FEED_COUNT
    assert row_count < 2 * SHARED_FEED_COUNT  # the planner also reads a few rows for its estimates
