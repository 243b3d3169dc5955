"""Stores and loads preprocessed documents, and searches their tokens for phrases."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, compress, count
from typing import NamedTuple

import orjson
from psycopg.types.json import Jsonb

from db.connection import Connection, fetch_column, fetch_records
from db.text.document_records import Document, Sentence
from db.text.plain_text import build_article_text_columns, resolve_article_text
from nlp.phrase_matching import PhraseMatcher, compile_phrase
from nlp.search_tokens import build_search_tokens

INDEX_LOOKUP_THRESHOLD = 500  # with more articles than this, use the search index instead of scanning their tokens
TOKENS_BATCH_SIZE = 500


class DocumentInput(NamedTuple):
    """The article fields that a document is built from."""

    id: int
    revision: int
    title: str
    text: str
    feed_language: str | None


class StoredDocument(NamedTuple):
    revision: int  # of the article
    document: Document


class ArticleTokens(NamedTuple):
    article_id: int
    language: str
    tokens: str  # of its title and text


def load_document_inputs(conn: Connection, article_ids: Iterable[int]) -> list[DocumentInput]:
    query = t"""
        SELECT a.id, a.revision, a.title, {build_article_text_columns("a"):q}, f.language
        FROM articles a LEFT JOIN feeds f ON f.id = a.feed_id WHERE a.id = ANY({list(article_ids)}::bigint[])
    """
    rows = conn.execute(query, binary=True)
    return [
        DocumentInput(row.id, row.revision, row.title, resolve_article_text(row.text, row.html), row.language)
        for row in rows
    ]


def store_documents(conn: Connection, documents: Mapping[int, StoredDocument]) -> list[int]:
    """Stores `documents` by article id. Returns the stored ids, which omit articles edited or deleted meanwhile."""
    query = """
        INSERT INTO documents (article_id, scope, published, revision, language, stems, packed_document, tokens)
        SELECT id, scope, published, revision, %s, %s, %b, %s FROM articles
        WHERE (id, revision) = (%s, %s) FOR KEY SHARE
        ON CONFLICT (article_id) DO UPDATE SET
            revision = excluded.revision, language = excluded.language, stems = excluded.stems,
            packed_document = excluded.packed_document, tokens = excluded.tokens
        RETURNING article_id
    """
    rows = [
        (
            document.language,
            " ".join(document.stem_spellings),
            _pack_document(document),
            _build_document_tokens(document),
            article_id,
            revision,
        )
        for article_id, (revision, document) in sorted(documents.items())
    ]
    with conn.cursor() as cursor:
        cursor.executemany(query, rows, returning=True)
        return [row.article_id for result in cursor.results() for row in result]


def _build_document_tokens(document: Document) -> str:
    return build_search_tokens(f"{document.title}\n{document.text}", document.language)


def load_documents(conn: Connection, article_ids: Iterable[int]) -> dict[int, StoredDocument]:
    """Loads documents by article id, omitting compacted articles and those edited after they were preprocessed."""
    rows = conn.execute(
        t"""
        SELECT a.id, a.revision, a.title, {build_article_text_columns("a"):q},
            d.language, d.stems, d.packed_document
        FROM articles a JOIN documents d ON (d.article_id, d.revision) = (a.id, a.revision)
        WHERE a.id = ANY({list(article_ids)}::bigint[]) AND d.packed_document IS NOT NULL
        """,
        binary=True,
    )
    return {
        row.id: StoredDocument(
            row.revision,
            _unpack_document(
                row.title, resolve_article_text(row.text, row.html), row.language, row.stems, row.packed_document
            ),
        )
        for row in rows
    }


def iter_article_tokens(conn: Connection, article_ids: Sequence[int]) -> Iterator[ArticleTokens]:
    """Yields the tokens of `article_ids`, loading `TOKENS_BATCH_SIZE` articles per query."""
    for batch in batched(article_ids, TOKENS_BATCH_SIZE, strict=False):
        query = t"SELECT article_id, language, tokens FROM documents WHERE article_id = ANY({list(batch):b}::bigint[])"
        yield from fetch_records(conn, ArticleTokens, query)


def find_article_ids_by_phrase(
    conn: Connection, matcher: PhraseMatcher, article_ids: Sequence[int]
) -> dict[str, set[int]]:
    """Maps each phrase of `matcher` to those of `article_ids` that contain it."""
    ids_by_phrase = defaultdict(set)
    for article in iter_article_tokens(conn, article_ids if matcher.raw_phrases else []):
        for phrase in matcher.find_in_tokens(article.tokens, article.language):
            ids_by_phrase[phrase].add(article.article_id)
    return ids_by_phrase


def find_article_ids_with_any_phrase(conn: Connection, matcher: PhraseMatcher, article_ids: Sequence[int]) -> set[int]:
    """Finds those of `article_ids` that contain any phrase of `matcher`.

    Above `INDEX_LOOKUP_THRESHOLD` articles, only the tokens of inexact matches in the search index are scanned.
    """
    matching_ids: set[int] = set()
    if matcher.raw_phrases and len(article_ids) > INDEX_LOOKUP_THRESHOLD:
        languages_by_phrase = defaultdict(list)
        for language in list_document_languages(conn):
            for raw_phrase in matcher.raw_phrases:
                languages_by_phrase[compile_phrase(raw_phrase, language)].append(language)
        lookups = [
            {"keys": phrase.keys, "languages": languages, "is_exact": phrase.is_key_match_sufficient}
            for phrase, languages in languages_by_phrase.items()
            if phrase.keys
        ]
        query = t"""
            SELECT l.is_exact, array_agg(d.article_id) AS ids
            FROM jsonb_to_recordset({Jsonb(lookups)}) AS l (keys text[], languages text[], is_exact boolean), LATERAL (
                SELECT article_id FROM documents WHERE search_keys(tokens) COLLATE "C" @> l.keys
                    AND language = ANY(l.languages) AND article_id >= {min(article_ids)} OFFSET 0
            ) d GROUP BY l.is_exact
        """
        ids_by_exactness = dict(conn.execute(query, binary=True).fetchall())
        matching_ids = set(ids_by_exactness.get(True, [])).intersection(article_ids)
        inexact_ids = ids_by_exactness.get(False)
        article_ids = list(set(inexact_ids).intersection(article_ids) - matching_ids) if inexact_ids else []
    return matching_ids.union(*find_article_ids_by_phrase(conn, matcher, article_ids).values())


def list_document_languages(conn: Connection) -> list[str]:
    """Lists the distinct languages of stored documents, with a loose index scan to avoid reading every row."""
    query = """
        WITH RECURSIVE stored (language) AS (
            SELECT min(language) FROM documents UNION ALL
            SELECT (SELECT min(language) FROM documents WHERE language > s.language) FROM stored s WHERE s.language > ''
        )
        SELECT language FROM stored WHERE language > ''
    """
    return fetch_column(conn, query)


def _pack_document(document: Document) -> bytes:
    """Serialises `document` with stems as indices. The stems have their own column, so that Postgres can count them."""
    get_stem_index = dict(zip(document.stem_spellings, count())).__getitem__
    payload = [
        [
            [
                sentence.start,
                sentence.end,
                sentence.paragraph_index,
                sentence.word_count,
                list(map(get_stem_index, sentence.stems)),
            ]
            for sentence in document.sentences
        ],
        list(document.stem_spellings.values()),
        [1 if stem in document.nouns else 0 for stem in document.stem_spellings],
        document.title_stems,
        document.phrases,
    ]
    return zlib.compress(orjson.dumps(payload), level=1)


def _unpack_document(title: str, text: str, language: str, joined_stems: str, data: bytes) -> Document:
    sentence_rows, spellings, noun_flags, title_stems, phrases = orjson.loads(zlib.decompress(data))
    stems = joined_stems.split(" ") if joined_stems else []
    sentences = [
        Sentence(start, end, paragraph_index, word_count, [stems[index] for index in stem_indices])
        for start, end, paragraph_index, word_count, stem_indices in sentence_rows
    ]
    stem_spellings, nouns = dict(zip(stems, spellings, strict=True)), set(compress(stems, noun_flags))
    return Document(title, text, language, sentences, title_stems, stem_spellings, nouns, phrases)
