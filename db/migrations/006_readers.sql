-- What readers say and do, and the digests made for them.

-- A row for every user, made by a trigger.
CREATE TABLE readers (
    user_id        bigint PRIMARY KEY REFERENCES users ON DELETE CASCADE,
    hour           int NOT NULL DEFAULT 7,
    zone           text NOT NULL DEFAULT 'UTC',
    length         int NOT NULL DEFAULT 15,
    summary_length int NOT NULL DEFAULT 3,
    top_stories    boolean NOT NULL DEFAULT true,
    languages      text[] NOT NULL DEFAULT '{}',    -- none means all
    has_chosen     boolean NOT NULL DEFAULT false,  -- has ever followed a category or a topic
    filling_until  timestamptz DEFAULT 'infinity',  -- until then, their newest digest is made again as news arrives
    held_since     timestamptz                      -- their digest is due, and waits for the other tiers to catch up
);
CREATE INDEX readers_filling ON readers (filling_until) WHERE filling_until IS NOT NULL;

-- A reader's departure from the default, which is to follow shared feeds and their own private ones.
CREATE TABLE subscriptions (
    user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    feed_id bigint NOT NULL REFERENCES feeds ON DELETE CASCADE,
    choice  text NOT NULL CHECK (choice IN ('follow', 'always', 'mute')),
    PRIMARY KEY (user_id, feed_id)
);

CREATE TABLE category_choices (
    user_id  bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    category text NOT NULL REFERENCES categories ON UPDATE CASCADE ON DELETE CASCADE,
    choice   text NOT NULL CHECK (choice IN ('follow', 'mute')),
    PRIMARY KEY (user_id, category)
);

-- Followed topics and muted words.
CREATE TABLE phrase_choices (
    user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    phrase  text NOT NULL,
    choice  text NOT NULL CHECK (choice IN ('follow', 'mute'))
);
CREATE UNIQUE INDEX phrase_choices_key ON phrase_choices (user_id, lower(phrase));

CREATE TABLE watches (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id    bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    name       text NOT NULL,
    aliases    text[] NOT NULL,
    exclusions text[] NOT NULL
);
CREATE UNIQUE INDEX watches_name ON watches (user_id, lower(name));

-- `read` only hides an article; the others also teach the profile.
CREATE TABLE reactions (
    user_id    bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    article_id bigint NOT NULL REFERENCES articles ON DELETE CASCADE,
    kind       text NOT NULL CHECK (kind IN ('read', 'open', 'star', 'more', 'less')),
    made_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (user_id, article_id, kind)
);
CREATE INDEX reactions_article ON reactions (article_id);

-- What a reaction taught. It is a copy, so that the profile outlives pruned articles and a reset spares the stars.
CREATE TABLE lessons (
    user_id    bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    article_id bigint NOT NULL,
    kind       text NOT NULL,
    made_at    timestamptz NOT NULL,
    story_id   bigint NOT NULL,
    title      text NOT NULL,
    category   text REFERENCES categories ON UPDATE CASCADE ON DELETE SET NULL,
    vector     bytea,
    keywords   json NOT NULL,  -- json, since these are only ever read whole, and jsonb is slow to print
    words      json NOT NULL,
    PRIMARY KEY (user_id, article_id, kind)
);

CREATE TABLE digests (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id   bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    day       date NOT NULL,          -- in the reader's zone
    kind      text NOT NULL CHECK (kind IN ('first', 'daily', 'catch-up')),
    opened_at timestamptz NOT NULL,   -- when it was first made
    made_at   timestamptz NOT NULL,
    ledger    jsonb NOT NULL,         -- a `Ledger`: what it showed and what it left waiting
    content   json NOT NULL,          -- the rest of a `Digest`
    UNIQUE (user_id, day)
);


-- Who may see what.

-- The feeds that a user may know of. A private feed with no owner was added by command, and is the admins'.
CREATE FUNCTION visible_feeds(viewer bigint) RETURNS TABLE (feed_id bigint) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT f.id FROM feeds f
    WHERE f.visibility <> 'private' OR f.owner_id = viewer
       OR f.owner_id IS NULL AND EXISTS (SELECT FROM users u WHERE u.id = viewer AND u.role = 'admin');
END;

-- Others' past digests may hold its stories from before it was private, and must go on hiding them.
CREATE TABLE removed_private_feeds (
    feed_id  bigint PRIMARY KEY,
    owner_id bigint               -- it outlives the account
);

-- The feeds, present or removed, that are someone else's secret.
CREATE FUNCTION hidden_feeds(viewer bigint) RETURNS TABLE (feed_id bigint) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT f.id FROM (SELECT id, owner_id FROM feeds WHERE visibility = 'private' UNION ALL TABLE removed_private_feeds) f
    WHERE NOT coalesce(f.owner_id = viewer, (SELECT role = 'admin' FROM users WHERE id = viewer));
END;

CREATE FUNCTION followed_feeds(reader bigint) RETURNS TABLE (feed_id bigint, always boolean) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT f.id, s.choice IS NOT DISTINCT FROM 'always'
    FROM visible_feeds(reader) v JOIN feeds f ON f.id = v.feed_id
    LEFT JOIN subscriptions s ON s.user_id = reader AND s.feed_id = f.id
    WHERE coalesce(s.choice <> 'mute', f.visibility <> 'opt-in');
END;


-- What mutes, topics and watches take for a mention.

CREATE FUNCTION phrase_query(language text, phrase text) RETURNS tsquery LANGUAGE sql STABLE
RETURN phraseto_tsquery(search_config(language), search_text(phrase));

-- Full-text search drops stop words and symbols, and so part of "Will Smith" or "C++", and all of "WHO".
CREATE FUNCTION is_searchable(language text, phrase text) RETURNS boolean LANGUAGE sql STABLE
RETURN numnode(phrase_query(language, phrase)) = greatest(numnode(phrase_query('und', phrase)), 1) AND phrase !~ '[+#&]';

-- A regular expression for the phrase as it was typed. It may touch the letters of a script that has no spaces.
CREATE FUNCTION phrase_pattern(phrase text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN '(?<![^\W\u0e01-\uffff])'
    || regexp_replace(replace(regexp_replace(phrase, '[][\\.^$*+?(){}|]', '\\\&', 'g'), ' ', '[\s\u00A0-]+'),
                      '[''’]', '[''’]', 'g')
    || '(?![^\W\u0e01-\uffff])';

-- What search alone cannot settle is looked for in the text: in any case, unless it is all stop words.
CREATE FUNCTION mentions(language text, search tsvector, title text, body text, phrase text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    query tsquery := phrase_query(language, phrase);
BEGIN
    RETURN CASE
        WHEN search @@ query THEN is_searchable(language, phrase) OR title || E'\n.' || body ~* phrase_pattern(phrase)
        WHEN numnode(query) = 0 THEN title || E'\n.' || body ~ phrase_pattern(phrase)
        ELSE false
    END;
END $$;


-- Keeping every reader's digest on the queue.

-- As `db.coordination.work.enqueue`, except that a digest being made right now is not made again before `due`.
CREATE FUNCTION ask_for_digests(user_ids bigint[], due timestamptz) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO work AS w (tier, kind, subject, priority, not_before)
    SELECT 'presentation', 'digest', id, 1, due FROM unnest(user_ids) AS id ORDER BY id
    ON CONFLICT (kind, subject) DO UPDATE SET revision = w.revision + 1, not_before = due
    WHERE w.token IS NOT NULL OR w.not_before > due;
    SELECT pg_notify('daybrief_work', '');
END;

CREATE FUNCTION welcome_reader() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO readers (user_id) VALUES (NEW.id) ON CONFLICT DO NOTHING;
    PERFORM ask_for_digests(ARRAY[NEW.id], now());
    RETURN NULL;
END $$;
CREATE TRIGGER welcome_reader AFTER INSERT OR UPDATE OF disabled_at ON users
FOR EACH ROW WHEN (NEW.disabled_at IS NULL) EXECUTE FUNCTION welcome_reader();

CREATE FUNCTION articles_are_arriving() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM work WHERE kind IN ('page', 'words', 'analyse') AND set_aside_at IS NULL AND not_before <= now()
    );
END $$;

-- First digests fill in as articles are analysed: every few seconds during an import, and at once at its end.
-- The more readers are waiting, the longer the gap, which bounds the share of a worker that this takes.
CREATE FUNCTION fill_first_digests() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    waiting bigint[] := ARRAY(
        SELECT user_id FROM readers JOIN users ON id = user_id WHERE filling_until > now() AND disabled_at IS NULL
    );
BEGIN
    IF waiting <> '{}' THEN
        PERFORM ask_for_digests(waiting, now() + interval '1 second' * (
            cardinality(waiting) / 10 + CASE WHEN articles_are_arriving() THEN 4 ELSE 0 END
        ));
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER fill_first_digests AFTER INSERT ON analyses FOR EACH STATEMENT EXECUTE FUNCTION fill_first_digests();
