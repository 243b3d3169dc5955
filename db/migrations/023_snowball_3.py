"""Stems come from Snowball 3, which tells "university" from "universe". Stored ones are brought into line."""

import zlib
from unicodedata import is_normalized

import orjson
from psycopg.types.json import Json
from Stemmer import Stemmer

from db.connection import Connection

CHANGED_LANGUAGES = ["ar", "da", "de", "en", "fi", "fr", "hu", "it", "no", "pt", "ro", "ru", "sv"]

Renamed = dict[tuple[str, str], str]  # from an old stem and its spelling to the new stem


def apply(conn: Connection) -> None:
    renamed: Renamed = {}
    with conn.cursor("documents", binary=True) as documents, conn.cursor() as cursor:
        query = "SELECT article_id, language, stems, words FROM documents WHERE language = ANY(%s) AND stems <> ''"
        documents.execute(query, [CHANGED_LANGUAGES])
        while batch := documents.fetchmany(200):
            made = ((_restemmed(d.language, d.stems, d.words, renamed), d) for d in batch)
            rows = [(stems, document.article_id) for stems, document in made if stems != document.stems]
            cursor.executemany("UPDATE documents SET stems = %s WHERE article_id = %s", rows)
    _rename_in_signals(conn, renamed)
    conn.execute(
        """
        INSERT INTO work (tier, kind, subject, priority, not_before)
        SELECT 'preprocess', 'fold', 0, 1, now() WHERE EXISTS (TABLE term_deltas)
        UNION ALL SELECT 'ir', 'refit', 0, 1, now() FROM category_models WHERE data IS NOT NULL
        ON CONFLICT (kind, subject) DO UPDATE SET not_before = now()
        """
    )


def _restemmed(language: str, spaced_stems: str, packed: bytes, renamed: Renamed) -> str:
    stems, words = spaced_stems.split(" "), orjson.loads(zlib.decompress(packed))[1]
    taken, fresh = set(stems), Stemmer(language, 0).stemWords([word.lower() for word in words])
    for place, (old, word, new) in enumerate(zip(stems, words, fresh, strict=True)):
        if new not in taken and new and word.isalpha() and is_normalized("NFKC", word):
            stems[place] = renamed[old, word] = new
            taken.add(new)
    return " ".join(stems)


def _rename_in_signals(conn: Connection, renamed: Renamed) -> None:
    update = "UPDATE profile_signals SET keywords = %s, words = %s WHERE (user_id, article_id, kind) = (%s, %s, %s)"
    with conn.cursor("signals") as signals:
        signals.execute("SELECT keywords, words, user_id, article_id, kind FROM profile_signals")
        for keywords, words, *key in signals:
            if new := {stem: renamed[stem, word] for stem, word in words.items() if (stem, word) in renamed}:
                values = [Json({new.get(stem, stem): each[stem] for stem in each}) for each in (keywords, words)]
                conn.execute(update, values + key)
