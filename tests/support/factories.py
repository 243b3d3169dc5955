"""Factories that insert rows as the pipeline would, for tests that do not run the pipeline."""

import itertools
import re
import zlib
from collections import Counter
from datetime import UTC, datetime
from html import escape

import numpy as np
from psycopg import sql
from psycopg.types.json import Jsonb

from db.analysis.analysis_records import Fingerprint
from db.analysis.story_articles import pack_fingerprint
from db.analysis.summary_sentences import build_summary
from db.analysis.vectors import pack_vector
from db.connection import fetch_column, fetch_scalar
from db.digests.digest_records import Digest, DigestArticle, DigestSection, DigestStory
from db.digests.digests import DigestHistory, upsert_digest
from db.feeds.pictures import PictureContent, enqueue_picture_fetches, store_picture_content
from db.queue.jobs import Priority
from db.text.document_records import Document, Sentence
from db.text.documents import StoredDocument, store_documents
from db.users.accounts import insert_user
from ir.provisional_digests import enqueue_provisional_digests
from nlp.vectors import EMBEDDING_DIMENSIONS
from presentation.i18n.messages import create_literal_message
from presentation.services.articles.article_html import build_picture_url

_id_counter = itertools.count(1)


def insert_row(conn, table, **values):
    query = sql.SQL("INSERT INTO {} ({}) VALUES ({}) RETURNING *").format(
        sql.Identifier(table),
        sql.SQL(", ").join(map(sql.Identifier, values)),
        sql.SQL(", ").join(sql.Placeholder() * len(values)),
    )
    return fetch_scalar(conn, query, list(values.values()))


def create_test_user(conn, email=None, role="reader", **columns):
    user = insert_user(conn, email or f"reader{next(_id_counter)}@example.org", role)
    for name, value in columns.items():
        conn.execute(sql.SQL("UPDATE users SET {} = %s WHERE id = %s").format(sql.Identifier(name)), [value, user.id])
    return user.id


def create_test_feed(conn, title=None, **columns):
    """Inserts a healthy feed without a poll job and returns its id. `columns` override the defaults."""
    host = f"outlet{next(_id_counter)}.invalid"
    defaults = {"url": f"https://{host}/feed.xml", "host": host, "title": title or host, "items_per_day": 20}
    return insert_row(conn, "feeds", **defaults | columns)


def create_test_item(conn, feed_id, article_id):
    """Inserts the item that links `article_id` to `feed_id`."""
    return insert_row(conn, "items", feed_id=feed_id, article_id=article_id)


def create_test_article(
    conn,
    feed_id,
    title=None,
    text=None,
    *,
    category="world",
    language="en",
    story=None,
    at=None,
    development=None,
    reprint=False,
    **columns,
):
    """Inserts an analysed article and returns its id.

    `at` is both the publication time and the analysis time. The article joins the story with id `story`, or a new one.
    Its stems are its lowercased words, and its vector is derived from them. `columns` are columns of `articles`.
    """
    sequence_number = next(_id_counter)
    title = title or f"Headline{sequence_number}"
    text = text or (
        f"{title} was reported today. Witness{sequence_number} agreed.\n"
        f"Detail{sequence_number} followed. Ending{sequence_number} came."
    )
    at = at or fetch_scalar(conn, "SELECT now()")
    feed = conn.execute("SELECT host, visibility FROM feeds WHERE id = %s", [feed_id]).fetchone()
    scope = feed_id if feed.visibility == "private" else 0
    defaults = {"url": f"https://{feed.host}/{sequence_number}", "published": at, "first_seen": at, "scope": scope}
    defaults["html"] = "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
    article_id = insert_row(conn, "articles", feed_id=feed_id, title=title, text=text, **defaults | columns)
    create_test_item(conn, feed_id, article_id)
    store_documents(conn, {article_id: StoredDocument(1, build_fake_document(title, text, language))})
    story_id = story or insert_row(conn, "stories", scope=scope)
    keywords = compute_fake_keywords(f"{title} {title} {text}")
    insert_row(
        conn,
        "analyses",
        article_id=article_id,
        revision=1,
        version=1,
        analysed_at=at,
        language=language,
        word_count=len(text.split()),
        category=category,
        story_id=story_id,
        centrality=0.8 if story else 1,
        reprint=reprint,
        is_development=not story if development is None else development,
        vector=pack_vector(compute_fake_vector(keywords)),
        fingerprint=pack_fingerprint(
            Fingerprint(title, len(text.split()), keywords, [], [], [], language, {}, [], None)
        ),
        keywords=Jsonb(keywords),
        keyword_spellings=Jsonb({stem: stem for stem in keywords}),
        phrases=list(keywords)[:3],
        sentences=Jsonb(build_fake_summary_sentences(text)[:8]),
    )
    enqueue_provisional_digests(conn)
    return article_id


def get_article_story_id(conn, article_id):
    return fetch_scalar(conn, "SELECT story_id FROM analyses WHERE article_id = %s", [article_id])


def get_reaction_types(conn, user_id, article_id):
    return set(
        fetch_column(
            conn, "SELECT reaction_type FROM reactions WHERE (user_id, article_id) = (%s, %s)", [user_id, article_id]
        )
    )


def create_test_digest(conn, user_id, article_ids, *, day=None, digest_type="daily", watches=(), notice=None):
    """Stores a digest of `article_ids` and returns its id.

    The first story goes in the top section, and the others in one section per category.
    """
    stories = {}
    for row in conn.execute(
        """
        SELECT a.id, a.url, a.title, f.name, f.id AS feed_id, a.published, n.language, n.category,
            f.site, n.reprint, n.story_id, n.sentences, a.image_url
        FROM articles a JOIN analyses n ON n.article_id = a.id JOIN feeds f ON f.id = a.feed_id
        WHERE a.id = ANY(%(ids)s::bigint[]) ORDER BY array_position(%(ids)s::bigint[], a.id)
        """,
        {"ids": list(article_ids)},
    ):
        story = DigestStory(
            row.story_id,
            [],
            build_summary(row.sentences),
            create_literal_message("New today"),
            picture_id=row.image_url and row.id,
        )
        stories.setdefault(row.story_id, story).articles.append(DigestArticle(*row[:10]))
    sections = {}
    for story in stories.values():
        title = (story.category or "other").capitalize() if sections else "Top stories"
        sections.setdefault(title, DigestSection(title, [], top=not sections)).stories.append(story)
    now = datetime.now(UTC)
    notices = notice and [create_literal_message(notice)]
    digest = Digest(0, user_id, day or now.date(), digest_type, now, list(sections.values()), list(watches), notices)
    return upsert_digest(conn, digest, DigestHistory(now, stories=list(stories), articles=list(article_ids)))


def extract_fake_stems(text):
    return [
        word
        for word in re.findall(r"\w{4,}", text.lower())
        if word not in ("reported", "today", "agreed", "followed", "came")
    ]


def compute_fake_keywords(text):
    counts = dict(Counter(extract_fake_stems(text)).most_common(30))
    norm = sum(count**2 for count in counts.values()) ** 0.5
    return {stem: count / norm for stem, count in counts.items()}


def compute_fake_vector(keywords):
    """Sums a seeded random vector per stem, so that texts with common `keywords` get similar vectors."""
    vector = np.full(EMBEDDING_DIMENSIONS, 1e-3)
    for stem, weight in keywords.items():
        vector += weight * np.random.default_rng(zlib.crc32(stem.encode())).standard_normal(EMBEDDING_DIMENSIONS)
    return vector / np.linalg.norm(vector)


def build_fake_document(title, text, language):
    sentences = [
        Sentence(fields["start"], fields["end"], 0, len(fields["text"].split()), fields["stems"])
        for fields in build_fake_summary_sentences(text)
    ]
    keywords = {stem: stem for sentence in sentences for stem in sentence.stems}
    return Document(title, text, language, sentences, extract_fake_stems(title), keywords, set(keywords), [])


def build_fake_summary_sentences(text):
    matches = re.finditer(r"\S[^.!?\n]*[.!?]?", text)
    return [
        {
            "text": match[0],
            "start": match.start(),
            "end": match.end(),
            "score": 1 / (rank + 1),
            "stems": extract_fake_stems(match[0]),
        }
        for rank, match in enumerate(matches)
    ]


def create_test_picture(conn, article_id, width=900, height=600, data=b"picture"):
    """Stores a lead picture for `article_id` and returns the URL path that serves it."""
    conn.execute("UPDATE articles SET image_url = 'https://pictures.invalid/1.jpg' WHERE id = %s", [article_id])
    [picture] = enqueue_picture_fetches(conn, article_id, Priority.NORMAL).values()
    store_picture_content(conn, picture.id, PictureContent("image/webp", width, height, data))
    return build_picture_url(picture)
