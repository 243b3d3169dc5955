"""Fills a database with synthetic analysed articles, as an instance would hold them after months of running."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import product
from typing import Any
from zlib import crc32

import numpy as np
from psycopg.types.json import Jsonb

from db.analysis.categories import list_category_names
from db.analysis.story_articles import pack_fingerprint
from db.analysis.vectors import pack_vector
from db.connection import Connection, fetch_column, fetch_scalar
from db.digests.subscribers import clear_provisional_state
from db.reading.reactions import mark_articles_read, record_reaction
from db.reading.visible_articles import MAX_UNREAD_AGE
from db.text.document_records import Document, Sentence
from db.users.readers import set_feed_choice
from ir.stories.fingerprint import build_fingerprint
from nlp.search_tokens import build_search_tokens
from nlp.vectors import EMBEDDING_DIMENSIONS, normalise_vectors
from tests.support.factories import create_test_digest, create_test_user
from tests.support.reader_actions import change_feed_choice, change_phrase_choice

MAIN_READER_ID, ONE_FEED_READER_ID = 1, 2
ARCHIVE_FEED_COUNT = 400
WORDS_PER_SENTENCE = 18
WORDS_PER_TOPIC = 8
ARTICLES_PER_STORY = 3

# Ordered by frequency rank. No stemmer shortens these words, and none is a stop word.
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aou"]
SYNTHETIC_VOCABULARY = np.random.default_rng(0).permutation(
    ["".join(word) + "k" for word in product(_SYLLABLES, repeat=3)]
)
MUTED_WORDS = SYNTHETIC_VOCABULARY[2000:2003].tolist()
STOP_WORDS = np.array(["the", "of", "and", "to", "in", "a", "that", "for", "on", "with", "was", "by"])


def sample_zipf_ranks(rng: np.random.Generator, rank_count: int, sample_size: int) -> Any:
    """Samples `sample_size` ranks below `rank_count`, with the probability of rank n proportional to 1 / (n + 5)."""
    return (5 * (1 + rank_count / 5) ** rng.random(sample_size) - 5).astype(int)


def sample_topic_words(story_rng: np.random.Generator) -> list[str]:
    words: list[str] = SYNTHETIC_VOCABULARY[
        story_rng.integers(500, len(SYNTHETIC_VOCABULARY), WORDS_PER_TOPIC)
    ].tolist()
    return words


def _build_document(title: str, sentences: list[str], language: str) -> Document:
    spans, start = [], 0
    for index, sentence in enumerate(sentences):
        stems = [word for word in sentence[:-1].lower().split() if len(word) > 4]
        spans.append(Sentence(start, start + len(sentence), index, WORDS_PER_SENTENCE, stems))
        start += len(sentence) + 1
    keywords = {stem: stem for span in spans for stem in span.stems}
    return Document(title, "\n".join(sentences), language, spans, title.lower().split(), keywords, set(keywords), [])


def _generate_article_rows(
    article_count: int, interval: timedelta, now: datetime, category_names: list[str]
) -> Iterator[tuple[Any, ...]]:
    """Yields rows oldest first. A row is seeded by its age, so archives of any size share their newest articles."""
    for age in reversed(range(article_count)):
        story_rng, rng = np.random.default_rng([1, age // ARTICLES_PER_STORY]), np.random.default_rng([2, age])
        topic = sample_topic_words(story_rng)
        word_count = int(rng.integers(8, 40)) * WORDS_PER_SENTENCE
        random_values = rng.random(word_count)
        words = np.where(
            random_values < 0.4,
            rng.choice(STOP_WORDS, word_count),
            SYNTHETIC_VOCABULARY[sample_zipf_ranks(rng, len(SYNTHETIC_VOCABULARY), word_count)],
        )
        words = np.where(random_values > 0.96, rng.choice(topic, word_count), words)
        sentences = [" ".join(row).capitalize() + "." for row in words.reshape(-1, WORDS_PER_SENTENCE).tolist()]
        language = "en" if story_rng.random() < 0.9 else "de"
        document = _build_document(" ".join([*topic[:3], *words[-5:]]).capitalize(), sentences, language)
        summary_sentences = [
            {"text": text, "start": span.start, "end": span.end, "score": 1 - rank / 10, "stems": span.stems}
            for rank, (text, span) in enumerate(zip(sentences[:8], document.sentences, strict=False))
        ]
        vector = story_rng.standard_normal((1, EMBEDDING_DIMENSIONS)) + rng.standard_normal(EMBEDDING_DIMENSIONS) / 2
        weights = dict.fromkeys(document.stem_spellings, 0.05) | dict.fromkeys(topic, 0.3)
        yield (
            article_count - age,
            (article_count - 1) // ARTICLES_PER_STORY - age // ARTICLES_PER_STORY + 1,
            int(sample_zipf_ranks(rng, ARCHIVE_FEED_COUNT, 1)[0]) + 1,
            now - interval * age - timedelta(hours=rng.exponential(1)),
            now - interval * age,
            document.title,
            document.text,
            " ".join(document.stem_spellings),
            build_search_tokens(f"{document.title}\n{document.text}", language),
            pack_fingerprint(build_fingerprint(document, weights, vector[0])),
            language,
            category_names[sample_zipf_ranks(story_rng, len(category_names), 1)[0]],
            pack_vector(normalise_vectors(vector)[0]),
            Jsonb(dict.fromkeys(topic, WORDS_PER_TOPIC**-0.5)),
            Jsonb({word: word for word in topic}),
            topic[:5],
            Jsonb(summary_sentences),
        )


def populate_archive(conn: Connection, article_count: int, articles_per_day: int, now: datetime) -> None:
    """Fills a newly migrated database. Ids start at 1, with the busiest feed and the oldest article first."""
    conn.execute(
        """
        CREATE TEMP TABLE staging (
            id bigint, story bigint, feed bigint, published timestamptz, first_seen timestamptz, title text, text text,
            stems text, tokens text, fingerprint bytea, language text, category text, vector bytea, keywords jsonb,
            keyword_spellings jsonb, phrases text[], sentences jsonb
        )
        """
    )
    category_names = list_category_names(conn)
    with conn.cursor() as cursor, cursor.copy("COPY staging FROM STDIN") as copy:
        for row in _generate_article_rows(article_count, timedelta(days=1) / articles_per_day, now, category_names):
            copy.write_row(row)
    # Building the search index once is several times faster than growing it.
    (search_index_sql,) = fetch_column(conn, "SELECT pg_get_indexdef('documents_search'::regclass)")
    conn.execute(
        f"""
        SET maintenance_work_mem = '256MB';
        DROP INDEX documents_search;
        INSERT INTO feeds (url, host, title, items_per_day, polled_at, succeeded_at)
        SELECT 'https://outlet' || n || '.invalid/feed', 'outlet' || n || '.invalid', 'Outlet ' || n, 5, now(), now()
        FROM generate_series(1, {ARCHIVE_FEED_COUNT}) n;
        INSERT INTO articles (feed_id, url, title, published, first_seen, text, html)
        SELECT feed, 'https://outlet' || feed || '.invalid/' || id, title, published, first_seen, text,
            '<p>' || replace(text, E'\\n', '</p><p>') || '</p>'
        FROM staging ORDER BY id;
        INSERT INTO items (feed_id, article_id, unlisted_at)
        SELECT feed, id, CASE WHEN first_seen < now() - interval '3 days' THEN first_seen + interval '3 days' END
        FROM staging;
        INSERT INTO stories (scope) SELECT 0 FROM staging GROUP BY story;
        INSERT INTO documents (article_id, published, revision, language, stems, packed_document, tokens)
        SELECT id, published, 1, language, stems, stems::bytea, tokens FROM staging;
        INSERT INTO analyses (
            article_id, revision, version, analysed_at, language, word_count, category, story_id, vector, keywords,
            keyword_spellings, phrases, sentences, fingerprint, vector_number
        )
        SELECT id, 1, 1, first_seen, language, length(text) / 6, category, story, vector, keywords, keyword_spellings,
            phrases, sentences, fingerprint, nextval('vector_numbers')
        FROM staging;
        {search_index_sql};
        TRUNCATE term_deltas;
        DROP TABLE staging;
        """
    )
    _populate_term_indexes(conn, article_count)


def _populate_term_indexes(conn: Connection, article_count: int) -> None:
    """Fills the tables that the analysis of a new article queries: story keys, and term counts that grow with size."""
    words = SYNTHETIC_VOCABULARY.tolist()
    with conn.transaction():
        conn.execute("SET LOCAL session_replication_role = replica")  # skips the foreign-key checks
        conn.execute(
            """
            INSERT INTO story_keys (key, published, story_id, article_id)
            SELECT (%s::jsonb -> word)::bigint, a.published, n.story_id, a.id
            FROM articles a JOIN analyses n ON n.article_id = a.id, jsonb_object_keys(n.keywords) word
            """,
            [Jsonb({word: crc32(word.encode()) for word in words})],
        )
    conn.execute("INSERT INTO languages (language, document_count) VALUES ('en', %s)", [article_count])
    conn.execute(
        """
        INSERT INTO terms (language, stem, document_count)
        SELECT 'en', word, ceil(%(count)s * (1 - exp(-25 / (rank + 5)::float)))
        FROM unnest(%(words)s::text[]) WITH ORDINALITY AS vocabulary (word, rank)
        UNION ALL SELECT 'en', translate(left(md5(n::text), 12), '0123456789', 'gklmnprtvz'), 1
        FROM generate_series(1, 2 * %(count)s) n
        """,
        {"words": words, "count": article_count},
    )


def create_main_reader(conn: Connection, article_count: int, articles_per_day: int, now: datetime) -> None:
    """Creates an admin with a digest for every day, a third of the articles read, 1% starred, and a few mutes."""
    user_id = create_test_user(conn, role="admin", password_hash="unusable")
    for day in reversed(range(article_count // articles_per_day)):
        newest_article_id = article_count - day * articles_per_day
        create_test_digest(
            conn,
            user_id,
            range(newest_article_id, newest_article_id - 15 * ARTICLES_PER_STORY, -1),
            day=now.date() - timedelta(days=day),
        )
    conn.execute("UPDATE digests SET created_at = created_at - (%s - day) * interval '1 day'", [now.date()])
    mark_articles_read(conn, user_id, range(1, article_count, 3), now)
    for article_id in range(100, article_count, 100):
        record_reaction(
            conn, user_id, article_id, "star", now - timedelta(days=(article_count - article_id) / articles_per_day)
        )
    for word in MUTED_WORDS:
        change_phrase_choice(conn, user_id, word, "mute")
    change_feed_choice(conn, user_id, ARCHIVE_FEED_COUNT, "mute")
    clear_provisional_state(conn, user_id)


def create_one_feed_reader(conn: Connection) -> None:
    """Creates a reader who has muted every feed but the smallest."""
    user_id = create_test_user(conn, password_hash="unusable")
    for feed_id in range(1, ARCHIVE_FEED_COUNT):
        set_feed_choice(conn, user_id, feed_id, "mute")
    clear_provisional_state(conn, user_id)


def copy_archive_to_miniflux(conn: Connection, miniflux_conn: Connection) -> None:
    """Copies the feeds and articles with their read and starred state, and indexes them as Miniflux 2.2 does."""
    if fetch_scalar(miniflux_conn, "SELECT count(*) FROM entries"):
        return
    articles_query = """
        SELECT feed_id, id::text, published, now(), title, url, '' AS author, html,
            CASE WHEN 'read' = ANY(reaction_types) OR published < now() - %(age)s THEN 'read' ELSE 'unread' END,
            'star' = ANY(reaction_types) AS starred, 1
        FROM articles a, LATERAL (
            SELECT ARRAY(
                SELECT reaction_type FROM reactions WHERE user_id = %(user_id)s AND article_id = a.id
            ) AS reaction_types
        ) r ORDER BY id
    """
    columns = "feed_id, hash, published_at, changed_at, title, url, author, content, status, starred, user_id"
    with miniflux_conn.transaction(), miniflux_conn.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO feeds (id, title, feed_url, site_url, user_id, category_id) VALUES (%s, %s, %s, '', 1, 1)",
            conn.execute("SELECT id, name, url FROM feeds").fetchall(),
        )
        cursor.execute(f"CREATE TEMP TABLE staging AS SELECT {columns} FROM entries")
        with cursor.copy("COPY staging FROM STDIN") as copy:
            for row in conn.execute(articles_query, {"user_id": MAIN_READER_ID, "age": MAX_UNREAD_AGE}):
                copy.write_row(row)
        cursor.execute(
            f"""
            INSERT INTO entries ({columns}, document_vectors)
            SELECT *, setweight(to_tsvector(title), 'A') || setweight(to_tsvector(content), 'B') FROM staging
            """
        )
    miniflux_conn.execute("VACUUM ANALYZE")
