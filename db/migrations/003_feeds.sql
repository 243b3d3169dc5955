-- Feeds, the items that they list, and the articles that those items stand for.

-- What two addresses of one feed have in common, short enough to index.
CREATE FUNCTION address_key(url text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN md5(regexp_replace(url, '^https?://', ''));

CREATE TABLE feeds (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    url             text NOT NULL,             -- may hold a secret: readers and logs get only name and host
    given_url       text,                      -- as it was added, before any discovery or redirect
    scheme_guessed  boolean NOT NULL DEFAULT false,  -- it was added without one, so http may be tried after https
    host            text NOT NULL,
    title           text NOT NULL DEFAULT '',  -- the feed's own
    custom_title    text NOT NULL DEFAULT '',
    name            text NOT NULL GENERATED ALWAYS AS (coalesce(nullif(custom_title, ''), nullif(title, ''), host)) STORED,
    site_url        text,
    folder          text NOT NULL DEFAULT '',
    visibility      text NOT NULL DEFAULT 'shared' CHECK (visibility IN ('shared', 'opt-in', 'private')),
    owner_id        bigint,                    -- null for the admins; it outlives the account if `url` may be secret
    category        text,                      -- an operator's label for all of its articles
    language        text,
    feed_text_only  boolean NOT NULL DEFAULT false,
    selector        text,
    paused          boolean NOT NULL DEFAULT false,
    health          text NOT NULL DEFAULT 'Waiting for its first poll.',
    failures        int NOT NULL DEFAULT 0,    -- in a row
    items_per_day   real,
    created_at      timestamptz NOT NULL DEFAULT now(),
    polled_at       timestamptz,
    succeeded_at    timestamptz,
    read_at         timestamptz,               -- when it last sent a whole feed, rather than a 304
    etag            text,
    last_modified   text,
    document        bigint,                    -- a hash of what it last sent
    listing         bigint,                    -- and of the items in that
    ttl             int NOT NULL DEFAULT 0,    -- seconds that the feed itself asks to be left alone
    arrivals        timestamptz[] NOT NULL DEFAULT '{}'  -- of its newest items
);
-- Private feeds are unique for each owner only, so that adding one reveals nobody else's.
CREATE UNIQUE INDEX feeds_address ON feeds (address_key(url)) WHERE visibility <> 'private';
CREATE UNIQUE INDEX feeds_private_address ON feeds (address_key(url), owner_id) NULLS NOT DISTINCT
    WHERE visibility = 'private';
CREATE INDEX feeds_any_address ON feeds (address_key(url));
CREATE INDEX feeds_given_address ON feeds (address_key(given_url));

CREATE TABLE articles (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- 0 for all to see, else the private feed that it came from. Stories and statistics never cross scopes.
    scope         bigint NOT NULL DEFAULT 0,
    feed_id       bigint REFERENCES feeds ON DELETE SET NULL,  -- its first feed; `items` has all of them
    url           text,
    title         text NOT NULL,
    author        text,
    published     timestamptz NOT NULL,
    first_seen    timestamptz NOT NULL DEFAULT now(),
    back_item     boolean NOT NULL DEFAULT false,  -- old or undated at its feed's first poll: not news
    text          text NOT NULL DEFAULT '',        -- a paragraph a line
    html          text NOT NULL DEFAULT '',        -- sanitised
    partial       boolean NOT NULL DEFAULT false,  -- only the feed's teaser could be had
    tags          text[] NOT NULL DEFAULT '{}',
    image_url     text,
    enclosure_url text,
    revision      int NOT NULL DEFAULT 1,          -- rises when title or text changes
    -- Where the text is from. While the page is awaited it is the feed's, and no other tier has been told of it.
    text_from     text NOT NULL DEFAULT 'feed' CHECK (text_from IN ('awaited', 'feed', 'page')),
    fetches       smallint NOT NULL DEFAULT 0,     -- of its page
    page_key      bigint,                          -- a hash of its link, where another feed may share the article
    site_key      bigint,                          -- a hash of its feed and its link's host, once its text is final
    paragraphs    bigint[] NOT NULL DEFAULT '{}'   -- hashes, by which to know those that its site repeats
);
CREATE INDEX articles_feed ON articles (feed_id);
CREATE INDEX articles_first_seen ON articles (first_seen);
CREATE INDEX articles_page ON articles (page_key) WHERE page_key IS NOT NULL;
CREATE INDEX articles_site ON articles (site_key, id) WHERE site_key IS NOT NULL;
CREATE INDEX articles_published ON articles (published, id);

CREATE TABLE items (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    feed_id     bigint NOT NULL REFERENCES feeds ON DELETE CASCADE,
    article_id  bigint REFERENCES articles ON DELETE SET NULL,  -- null once pruned, so that it does not come back
    published   timestamptz,                                    -- its article's, which never changes
    unlisted_at timestamptz,                                    -- when its feed stopped listing it
    -- Hashes of its parts as last listed, by which it is known again.
    source      bigint,
    guid        bigint,
    link        bigint,
    page        bigint,                                         -- the link without its fragment
    title       bigint,
    date        bigint,
    body        bigint
);
CREATE INDEX items_feed ON items (feed_id, published, article_id);
CREATE INDEX items_article ON items (article_id);
CREATE INDEX items_listed ON items (feed_id) WHERE unlisted_at IS NULL;
CREATE INDEX items_guid ON items (guid) WHERE guid IS NOT NULL;
CREATE INDEX items_page ON items (page) WHERE page IS NOT NULL;
CREATE INDEX items_title ON items (title);

CREATE FUNCTION copy_published() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.published := (SELECT published FROM articles WHERE id = NEW.article_id);
    RETURN NEW;
END $$;
CREATE TRIGGER items_published BEFORE INSERT OR UPDATE OF article_id ON items
    FOR EACH ROW EXECUTE FUNCTION copy_published();

-- An article's lead image, shrunk, so that readers' browsers need not ask the publisher for it.
CREATE TABLE pictures (
    article_id bigint PRIMARY KEY REFERENCES articles ON DELETE CASCADE,
    media_type text NOT NULL,
    width      int NOT NULL,
    height     int NOT NULL,
    data       bytea NOT NULL
);

-- Politeness that all workers share. Losing it in a crash does no harm, so it is not logged.
CREATE UNLOGGED TABLE hosts (
    name            text PRIMARY KEY,
    free_at         timestamptz NOT NULL,  -- when the next request may start
    throttled_until timestamptz            -- where it has asked to be left alone
);

CREATE TABLE robots (
    origin     text PRIMARY KEY,
    rules      text NOT NULL,
    fetched_at timestamptz NOT NULL DEFAULT now()
);

CREATE INDEX work_fetches ON work (priority, not_before)
    WHERE tier = 'crawler' AND token IS NULL AND set_aside_at IS NULL;

INSERT INTO work (tier, kind, subject, priority, not_before) VALUES ('crawler', 'prune', 0, 3, now() + interval '1 hour');
