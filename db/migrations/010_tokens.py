"""Search, mutes, topics and watches read tokens that Python makes, in place of Postgres's search vectors.

The tokeniser and its stop words are frozen here as they were released, so that this migration's effect never changes.
"""

import json
import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from Stemmer import Stemmer

from db.connection import Connection

STOP_WORDS = json.loads((Path(__file__).parent / "data/010_stop_words.json").read_bytes())
STEMMED_LANGUAGES = "ar ca cs da de el en es fi fr hi hu id it lt nl no pl pt ro ru sr sv tr".split()  # noqa: SIM905
UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"
    "\U00020000-\U0003ffff"
)
SYMBOLS = "+#&\u2600-\u27bf\U0001f300-\U0001faff"
MARKS = "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u0900-\u0963\u0981-\u0df3"
LETTER = rf"[^\W_{UNSPACED}]"
WORD_PATTERN = re.compile(rf"[A-Za-z](?:\.[A-Za-z])+\b|{LETTER}+(?:[{MARKS}]+{LETTER}*)*|[{UNSPACED}{SYMBOLS}\n]")
IGNORED_PATTERN = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+|[\u0591-\u05c7\u064b-\u0652. ]")
TRANSLITERATIONS = str.maketrans(
    {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ς": "σ"}
)

BEFORE = """
DROP FUNCTION mentions, phrase_pattern, is_searchable, phrase_query, search_vector, search_text, narrowed,
    search_config;
-- Long values go out of line, so that a search can sort many matches by reading few pages.
ALTER TABLE documents DROP search, ADD tokens text, ADD published timestamptz, SET (toast_tuple_target = 128);
"""
AFTER = """
ALTER TABLE documents ALTER tokens SET NOT NULL, ALTER published SET NOT NULL;

-- What the search index holds. It is not inlined, so that the planner counts its cost and keeps to the index.
CREATE FUNCTION search_keys(tokens text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 200
AS $$ BEGIN RETURN string_to_array(lower(tokens COLLATE "C"), ' '); END $$;
CREATE INDEX documents_search ON documents USING gin ((search_keys(tokens) COLLATE "C"))
    WITH (gin_pending_list_limit = 1024);
ALTER INDEX documents_search ALTER 1 SET STATISTICS 0;

CREATE INDEX items_published ON items (published, article_id) INCLUDE (feed_id);
DROP TRIGGER stars_published ON reactions;
ALTER TABLE reactions DROP published;

-- How many outlets tell a story, and which leads it, depend on who is reading.
ALTER TABLE stories DROP outlets, DROP lead_id, DROP developed_at;
ALTER TABLE feeds ADD site text NOT NULL
    GENERATED ALWAYS AS (substring(coalesce(site_url, url) FROM '^\\w+://(?:[^/?#]*@)?(?:www\\.)?([^/?#]*)')) STORED;

-- An article that outlives its feeds is shown only to those who had starred it.
ALTER TABLE articles ADD kept_for bigint[];
UPDATE articles a SET kept_for = ARRAY(SELECT user_id FROM reactions WHERE article_id = a.id AND kind = 'star')
WHERE feed_id IS NULL;
"""


def apply(conn: Connection) -> None:
    conn.execute(BEFORE)
    with conn.cursor("articles") as articles, conn.cursor() as cursor:
        articles.execute(
            "SELECT id, a.published, title, text, language FROM articles a JOIN documents ON article_id = id"
        )
        while batch := articles.fetchmany(200):
            cursor.executemany(
                "UPDATE documents SET tokens = %s, published = %s WHERE article_id = %s",
                [(_tokenize_text(f"{a.title}\n{a.text}", a.language), a.published, a.id) for a in batch],
            )
    conn.execute(AFTER)


def _tokenize_text(text: str, language: str) -> str:
    return f" {' '.join(_build_token(word, language) for word in WORD_PATTERN.findall(text))} "


@lru_cache(100_000)
def _build_token(word: str, language: str) -> str:
    token = _stem_word(normalized := _normalize_word(word[:60]), language)
    stop_words, stop_stems = _load_stop_words(language)
    if token in stop_stems and normalized not in stop_words:
        token += "_"
    if not (token.isascii() and word[0].isupper()):
        return token
    return token.upper() if word.isupper() else token.capitalize()


def _normalize_word(word: str) -> str:
    decomposed = unicodedata.normalize("NFKD", word).lower().translate(TRANSLITERATIONS)
    return unicodedata.normalize("NFC", IGNORED_PATTERN.sub("", decomposed))


def _stem_word(word: str, language: str) -> str:
    if language in STEMMED_LANGUAGES:
        word = Stemmer(language, 0).stemWord(word) or word
    return word[:4] + word[4:].rstrip("aeiou") if language in ("ca", "es", "fr", "it", "pt") else word


@cache
def _load_stop_words(language: str) -> tuple[set[str], set[str]]:
    words = set(map(_normalize_word, STOP_WORDS.get(language, "").split()))
    return words, {_stem_word(word, language) for word in words}
