-- What preprocessing makes of an article, and in how many articles each stem occurs.

-- Through this key a document follows its article from one scope to another. The date puts matches and stars in
-- order without reading their articles.
CREATE UNIQUE INDEX articles_scope ON articles (id, scope) INCLUDE (published);

CREATE TABLE documents (
    article_id bigint PRIMARY KEY,
    scope      bigint NOT NULL DEFAULT 0,
    revision   int NOT NULL,              -- of the article that it was made from
    language   text NOT NULL,             -- ISO 639-1, or 'und'
    stems      text NOT NULL DEFAULT '',  -- each stem of the body once, parted by spaces
    words      bytea NOT NULL,            -- the rest of a `Document`, packed
    search     tsvector NOT NULL,         -- search_vector(language, title, text)
    FOREIGN KEY (article_id, scope) REFERENCES articles (id, scope) ON UPDATE CASCADE ON DELETE CASCADE
);
-- Compressing these would cost much and save little.
ALTER TABLE documents ALTER stems SET STORAGE EXTERNAL, ALTER words SET STORAGE EXTERNAL,
    ALTER search SET STORAGE EXTERNAL;
-- The second key lets a search read the newest articles' matches without those of the whole archive.
CREATE INDEX documents_search ON documents USING gin (search, (ARRAY[article_id / 128]))
    WITH (gin_pending_list_limit = 1024);
CREATE INDEX documents_language ON documents (language);

-- The text search configuration for a language. Those named here exist in every supported Postgres.
CREATE FUNCTION search_config(language text) RETURNS regconfig LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce('{
    "ar": "arabic", "ca": "catalan", "da": "danish", "de": "german", "el": "greek", "en": "english",
    "es": "spanish", "fi": "finnish", "fr": "french", "hi": "hindi", "hu": "hungarian", "id": "indonesian",
    "it": "italian", "lt": "lithuanian", "nl": "dutch", "no": "norwegian", "pt": "portuguese", "ro": "romanian",
    "ru": "russian", "sr": "serbian", "sv": "swedish", "tr": "turkish"
}'::jsonb ->> language, 'simple')::regconfig;

-- Chinese and Japanese often write Latin letters and digits at full width.
CREATE FUNCTION narrowed(words text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN octet_length(words) > length(words) AND words ~ '[\uff10-\uff5a]' THEN translate(
    words,
    '０１２３４５６７８９ＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚ',
    '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz'
) ELSE words END;

-- Parts the characters of scripts that have no spaces, and of Korean, which joins its particles to its words. In a
-- query, a run of them then becomes a phrase. The slash too, or Postgres would take "Israel/Gaza" for a file's path.
CREATE FUNCTION search_text(words text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(
    narrowed(words),
    '[/\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff'
    '\U00020000-\U0003ffff]',
    ',\&,',
    'g'
);

-- A tsvector holds 1 MB. No character yields more than 16 bytes of it, so these lengths always fit.
CREATE FUNCTION search_vector(language text, title text, body text) RETURNS tsvector LANGUAGE sql STABLE PARALLEL SAFE
RETURN ts_delete(
    setweight(to_tsvector(search_config(language), search_text(left(title, 1000))), 'A')
    || ',:9'::tsvector  -- leaves a gap, so that no phrase runs from the title into the body
    || to_tsvector(search_config(language), search_text(left(body, 60000))),
    ','
);

-- Document frequencies of the articles that all can see, as of the last fold.
CREATE TABLE terms (
    language  text COLLATE "C" NOT NULL,
    stem      text COLLATE "C" NOT NULL,
    documents int NOT NULL,
    PRIMARY KEY (language, stem)
) WITH (fillfactor = 70);

CREATE TABLE languages (
    language  text PRIMARY KEY,
    documents int NOT NULL,
    folded_at timestamptz NOT NULL DEFAULT now()
);

-- A document that came or went since the last fold. Appending these spares writers the hot rows of `terms`.
CREATE TABLE term_deltas (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    language text NOT NULL,
    sign     smallint NOT NULL,
    stems    text NOT NULL
);
ALTER TABLE term_deltas ALTER stems SET STORAGE EXTERNAL;

CREATE FUNCTION note_term_delta() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.scope = 0 THEN
        INSERT INTO term_deltas (language, sign, stems) VALUES (OLD.language, -1, OLD.stems);
    END IF;
    IF NEW.scope = 0 THEN
        INSERT INTO term_deltas (language, sign, stems) VALUES (NEW.language, 1, NEW.stems);
    END IF;
    RETURN NULL;
END $$;

-- As triggers, so that pruning, removing a feed and changing who sees it all keep the counts right.
CREATE TRIGGER came_or_went AFTER INSERT OR DELETE ON documents FOR EACH ROW EXECUTE FUNCTION note_term_delta();
CREATE TRIGGER changed AFTER UPDATE ON documents FOR EACH ROW
    WHEN ((OLD.scope, OLD.language, OLD.stems) IS DISTINCT FROM (NEW.scope, NEW.language, NEW.stems))
    EXECUTE FUNCTION note_term_delta();
