-- What the ir tier makes of an article: its category, summary and story.

CREATE TABLE categories (
    name text PRIMARY KEY
);
INSERT INTO categories VALUES
    ('business'), ('entertainment'), ('health'), ('politics'), ('science'), ('sports'), ('technology'), ('world');

-- A category that an operator gave an article. It outranks every guess, and retention spares the article.
CREATE TABLE corrections (
    article_id bigint PRIMARY KEY REFERENCES articles ON DELETE CASCADE,
    category   text NOT NULL REFERENCES categories ON UPDATE CASCADE ON DELETE CASCADE,
    made_at    timestamptz NOT NULL DEFAULT now()
);

-- Every article that an operator has given a category: by a correction, or else by labelling one of its feeds.
CREATE VIEW labels AS
SELECT DISTINCT ON (article_id) article_id, category, feed_id
FROM (
    SELECT article_id, category, NULL AS feed_id FROM corrections
    UNION ALL
    SELECT i.article_id, f.category, f.id
    FROM items i JOIN feeds f ON f.id = i.feed_id JOIN categories c ON c.name = f.category
    JOIN articles a ON a.id = i.article_id AND (f.visibility <> 'private' OR a.scope = f.id)
) AS given
ORDER BY article_id, feed_id NULLS FIRST;

-- What the labels have taught, as an addition to the shipped model. Only the newest version is kept.
CREATE TABLE category_models (
    version  bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    made_at  timestamptz NOT NULL,  -- when its examples were read
    examples int NOT NULL,
    data     bytea                  -- null when there are none
);

-- Articles about one event. An id is never reused or merged away.
CREATE TABLE stories (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scope        bigint NOT NULL DEFAULT 0,
    lead_id      bigint REFERENCES articles ON DELETE SET NULL,  -- its most central full article
    outlets      int NOT NULL DEFAULT 1,                         -- syndicated copies count once
    developed_at timestamptz NOT NULL                            -- when it last had something new to say
);
CREATE INDEX stories_lead ON stories (lead_id);

CREATE TABLE analyses (
    article_id  bigint PRIMARY KEY REFERENCES articles ON DELETE CASCADE,
    revision    int NOT NULL,                  -- of the article that it was made from
    version     int NOT NULL,
    analysed_at timestamptz NOT NULL DEFAULT now(),  -- for the first time
    revised_at  timestamptz,                   -- when it was last analysed because its text had changed
    language    text NOT NULL,
    word_count  int NOT NULL,
    category    text,                          -- its label if it has one, else the guess
    guess       text,
    labelled    boolean NOT NULL DEFAULT false,
    story_id    bigint NOT NULL REFERENCES stories,
    centrality  real NOT NULL DEFAULT 1,       -- how well it stands for its story; the lead's is highest
    copy        boolean NOT NULL DEFAULT false,        -- syndicated from an earlier article of its story
    development boolean NOT NULL DEFAULT true,         -- it began its story or added something new to it
    vector      bytea,                         -- unit embedding, float16; null where the model lacks the language
    keywords    jsonb NOT NULL,                -- stem to TF-IDF weight, the strongest only, of unit length
    words       jsonb NOT NULL,                -- each of those stems as the article spells it
    phrases     text[] NOT NULL,
    fingerprint bytea,                         -- a packed `Fingerprint`
    sentences   jsonb NOT NULL                 -- `Candidate`s, best first; the first n are the summary of length n
);
-- Comparing articles reads these two often.
ALTER TABLE analyses ALTER vector SET STORAGE MAIN, ALTER fingerprint SET STORAGE EXTERNAL;
CREATE INDEX analyses_story ON analyses (story_id);
CREATE INDEX analyses_time ON analyses (analysed_at);
CREATE INDEX analyses_revised ON analyses (revised_at) WHERE revised_at IS NOT NULL;
CREATE INDEX analyses_labelled ON analyses (analysed_at) WHERE labelled;

-- An article's strongest keywords, by which a new one finds the few stories that it might belong to.
CREATE TABLE story_keys (
    key        bigint NOT NULL,  -- a hash of the scope and the stem
    published  timestamptz NOT NULL,
    story_id   bigint NOT NULL,
    article_id bigint NOT NULL REFERENCES analyses ON DELETE CASCADE
);
CREATE INDEX story_keys_near ON story_keys (key, published) INCLUDE (story_id);
CREATE INDEX story_keys_article ON story_keys (article_id);
