-- The whole schema, as the migrations leave it. It is for reading: nothing runs it.
-- `make schema` writes it, and keeps the comments that you put after a table's or a column's line.

CREATE TABLE migrations (
    version integer NOT NULL,
    applied_at timestamptz DEFAULT now(),
    PRIMARY KEY (version)
);

CREATE TABLE tiers (
    name text NOT NULL,
    paused boolean NOT NULL DEFAULT false,
    disk_full boolean NOT NULL DEFAULT false,  -- set and cleared by the scheduler
    stopped boolean NOT NULL GENERATED ALWAYS AS (paused OR disk_full) STORED,
    last_worker_at timestamptz,  -- when the tier last had a live worker
    PRIMARY KEY (name)
);

CREATE TABLE jobs (  -- The job queue. A row is deleted when its job completes.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    tier text NOT NULL,
    job_type text NOT NULL,
    subject_id bigint NOT NULL,  -- the id of the feed, article, user or other row that `job_type` applies to; 0 for an instance-wide job
    revision integer NOT NULL DEFAULT 1,  -- incremented when the input changes, which invalidates a result in progress
    version integer NOT NULL DEFAULT 0,  -- the requested analysis version; 0 means the current one
    priority smallint NOT NULL,  -- lowest value first
    not_before timestamptz NOT NULL,
    host text,
    attempts smallint NOT NULL DEFAULT 0,
    lease_token uuid,  -- identifies the claim that holds the lease; null if not leased
    worker text,
    leased_until timestamptz,
    error text,
    dead_lettered_at timestamptz,  -- set when the last attempt fails
    PRIMARY KEY (id),
    UNIQUE (job_type, subject_id)
);
CREATE INDEX jobs_leased ON jobs (tier) WHERE lease_token IS NOT NULL;
CREATE INDEX jobs_next_due ON jobs (tier, not_before) WHERE lease_token IS NULL AND dead_lettered_at IS NULL;
CREATE INDEX jobs_pending ON jobs (job_type, priority, not_before) WHERE lease_token IS NULL AND dead_lettered_at IS NULL;

CREATE TABLE workers (  -- Heartbeats: one row for each worker and scheduler.
    name text NOT NULL,
    role text NOT NULL,  -- a tier name, or 'scheduler'
    host text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    heartbeat_at timestamptz NOT NULL DEFAULT now(),
    report jsonb NOT NULL DEFAULT '{}'::jsonb,  -- broker and disk status, which only a scheduler can observe
    PRIMARY KEY (name)
);

CREATE TABLE job_statistics (  -- Completed jobs per minute. Each worker writes its own rows, which avoids lock contention.
    minute timestamptz NOT NULL,
    tier text NOT NULL,
    worker text NOT NULL,
    job_count integer NOT NULL,
    busy_seconds real NOT NULL,
    PRIMARY KEY (minute, tier, worker)
);

CREATE TABLE users (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    email text NOT NULL,
    name text NOT NULL DEFAULT ''::text,
    role text NOT NULL DEFAULT 'reader'::text,
    password_hash text,
    created_at timestamptz NOT NULL DEFAULT now(),
    disabled_at timestamptz,
    PRIMARY KEY (id),
    CHECK (role = ANY (ARRAY['reader'::text, 'operator'::text, 'admin'::text]))
);
CREATE TRIGGER users_default_folders AFTER INSERT OR UPDATE OF role ON users FOR EACH ROW EXECUTE FUNCTION link_folders_of_user();
CREATE UNIQUE INDEX users_email ON users (lower(email));

CREATE TABLE sessions (  -- Session and link secrets are stored as hashes, so a copy of the database cannot be used to sign in.
    secret_hash bytea NOT NULL,
    user_id bigint NOT NULL,
    last_used_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (secret_hash),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);
CREATE INDEX sessions_user ON sessions (user_id);

CREATE TABLE account_links (
    secret_hash bytea NOT NULL,
    purpose text NOT NULL,
    user_id bigint,
    created_by bigint,  -- the admin who created and saw the link; null for the command line
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (secret_hash),
    FOREIGN KEY (created_by) REFERENCES users(id) ON DELETE CASCADE,
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    CHECK ((purpose = 'first-admin'::text) = (user_id IS NULL)),
    CHECK (purpose = ANY (ARRAY['first-admin'::text, 'password'::text, 'sign-in'::text]))
);

CREATE TABLE password_attempts (  -- Recent password attempts that have not succeeded.
    email_hash bytea NOT NULL,  -- hashed, because users sometimes enter a password in the email field
    network text NOT NULL,
    attempted_at timestamptz NOT NULL
);

CREATE TABLE feeds (  -- Feeds and other sources, with the result of each one's last poll.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    url text NOT NULL,  -- may contain a secret, so readers and logs get only `name` and `host`
    original_url text,  -- the URL as added, before discovery or redirects
    is_scheme_inferred boolean NOT NULL DEFAULT false,  -- the URL was added without a scheme, so http is a fallback for https
    host text NOT NULL,
    title text NOT NULL DEFAULT ''::text,  -- from the feed document
    custom_title text NOT NULL DEFAULT ''::text,  -- the operator's default title
    name text NOT NULL GENERATED ALWAYS AS (COALESCE(NULLIF(custom_title, ''::text), NULLIF(title, ''::text), host)) STORED,
    site_url text,
    folder text NOT NULL DEFAULT ''::text,  -- the operator's default folder, as a path
    visibility text NOT NULL DEFAULT 'shared'::text,
    owner_id bigint,  -- null means owned by the admins; retained after the account is deleted if `url` may contain a secret
    category text,  -- an operator's label for all of the feed's articles
    language text,
    feed_text_only boolean NOT NULL DEFAULT false,
    selector text,
    paused boolean NOT NULL DEFAULT false,
    health jsonb NOT NULL DEFAULT '{"code": "health.awaiting_first_poll", "params": {}}'::jsonb,  -- a `Message` with the result of the last poll
    failures integer NOT NULL DEFAULT 0,  -- consecutive failed polls
    items_per_day real,
    created_at timestamptz NOT NULL DEFAULT now(),
    polled_at timestamptz,
    succeeded_at timestamptz,
    last_full_fetch_at timestamptz,  -- when the server last returned a full document rather than a 304
    etag text,
    last_modified text,
    document_hash bigint,  -- hash of the last response body
    items_hash bigint,  -- hash of the items in that body
    ttl integer NOT NULL DEFAULT 0,  -- the minimum poll interval that the feed declares, in seconds
    arrival_times timestamptz[] NOT NULL DEFAULT '{}'::timestamptz[],  -- of the newest items
    site text NOT NULL GENERATED ALWAYS AS ("substring"(COALESCE(site_url, url), '^\w+://(?:[^/?#]*@)?(?:www\.)?([^/?#]*)'::text)) STORED,  -- the host of the feed's site. Feeds with the same `site` count as one outlet
    previous_visibility text,  -- the visibility before the feed was made private because its items contain a possible secret from `url`
    address_public boolean NOT NULL DEFAULT false,  -- the owner has declared that `url` contains no secret
    state text NOT NULL DEFAULT 'waiting'::text,
    poll_minutes integer,  -- an operator's override of the poll interval
    source_type text NOT NULL DEFAULT 'feed'::text,  -- 'saved' holds a reader's imported stars, and 'withheld' the items of `parent_feed_id` that repeat a secret of its URL
    parent_feed_id bigint,
    PRIMARY KEY (id),
    UNIQUE (parent_feed_id),
    FOREIGN KEY (parent_feed_id) REFERENCES feeds(id),
    CHECK (source_type = ANY (ARRAY['feed'::text, 'saved'::text, 'withheld'::text])),
    CHECK (state = ANY (ARRAY['waiting'::text, 'healthy'::text, 'failing'::text, 'stopped'::text, 'suspended'::text])),
    CHECK (visibility <> 'personal'::text OR custom_title = ''::text AND folder = ''::text AND owner_id IS NULL AND category IS NULL),
    CHECK (visibility = ANY (ARRAY['shared'::text, 'opt-in'::text, 'personal'::text, 'private'::text]))
);
CREATE INDEX feeds_original_url ON feeds (hash_url(original_url));
CREATE INDEX feeds_private_owner ON feeds (owner_id) WHERE visibility = 'private'::text;
CREATE INDEX feeds_url ON feeds (hash_url(url));
CREATE TRIGGER feeds_default_folder AFTER INSERT OR UPDATE OF folder, visibility, owner_id ON feeds FOR EACH ROW WHEN (new.folder <> ''::text) EXECUTE FUNCTION link_folder_of_feed();
CREATE UNIQUE INDEX feeds_common_url ON feeds (hash_url(url)) WHERE visibility = ANY (ARRAY['shared'::text, 'opt-in'::text]);
CREATE UNIQUE INDEX feeds_private_url ON feeds (hash_url(url), owner_id) NULLS NOT DISTINCT WHERE visibility = 'private'::text;

CREATE TABLE articles (  -- The content that items refer to. Several feeds can share one article.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    scope bigint NOT NULL DEFAULT 0,  -- 0 if visible to all users, else the id of its private feed
    feed_id bigint,  -- its first feed; `items` has all of them
    url text,
    title text NOT NULL,
    author text,
    published timestamptz NOT NULL,
    first_seen timestamptz NOT NULL DEFAULT now(),
    is_backfill boolean NOT NULL DEFAULT false,  -- old or undated at its feed's first poll, so not treated as news
    text text DEFAULT ''::text,  -- one paragraph per line; null after compaction if it can be derived from `html`
    html text NOT NULL DEFAULT ''::text,  -- sanitised
    partial boolean NOT NULL DEFAULT false,  -- only the feed's excerpt was available
    tags text[] NOT NULL DEFAULT '{}'::text[],
    image_url text,
    enclosure_url text,
    revision integer NOT NULL DEFAULT 1,  -- incremented when `title` or `text` changes
    text_source text NOT NULL DEFAULT 'feed'::text,  -- 'awaited' while the page fetch is pending: `text` is the feed's, and no later tier has a job for it
    fetch_count smallint NOT NULL DEFAULT 0,  -- fetches of its page
    page_key bigint,  -- hash of its link, set if another feed may share the article
    site_key bigint,  -- hash of its feed and its link's host, set once `text` is final
    paragraph_hashes bigint[] NOT NULL DEFAULT '{}'::bigint[],  -- used to detect boilerplate paragraphs that its site repeats
    retained_for bigint[],  -- ids of the users who had starred it, and may still see it after its feeds are removed
    kind text NOT NULL DEFAULT 'report'::text,  -- inferred from the item's structure
    discussion_url text,  -- the item's comments page
    enclosure_type text,  -- a media type
    duration integer,  -- of its enclosure or video, in seconds
    publisher text,  -- the outlet that an aggregator names as its source
    publisher_url text,  -- for an imported article, the site that `publisher` names
    PRIMARY KEY (id),
    FOREIGN KEY (feed_id) REFERENCES feeds(id) ON DELETE SET NULL,
    CHECK (kind = ANY (ARRAY['report'::text, 'post'::text, 'release'::text, 'episode'::text, 'video'::text, 'picture'::text, 'paper'::text, 'link'::text])),
    CHECK (text_source = ANY (ARRAY['awaited'::text, 'feed'::text, 'page'::text]))
);
CREATE INDEX articles_feed ON articles (feed_id);
CREATE INDEX articles_first_seen ON articles (first_seen);
CREATE INDEX articles_page ON articles (page_key) WHERE page_key IS NOT NULL;
CREATE INDEX articles_published ON articles (published, id);
CREATE INDEX articles_site ON articles (site_key, id) WHERE site_key IS NOT NULL;
CREATE UNIQUE INDEX articles_scope ON articles (id, scope) INCLUDE (published);

CREATE TABLE items (  -- The entries that each feed has listed, identified across polls by hashes of their fields.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    feed_id bigint NOT NULL,
    article_id bigint,  -- null after pruning; the row remains so that the item is not ingested again
    published timestamptz,  -- copied from its article, where it never changes
    unlisted_at timestamptz,  -- when its feed stopped listing it
    source_hash bigint,  -- hash of the item's raw source
    guid_hash bigint,
    link_hash bigint,
    page_hash bigint,  -- hash of the link without its fragment
    title_hash bigint,
    date_hash bigint,
    body_hash bigint,
    PRIMARY KEY (id),
    FOREIGN KEY (article_id) REFERENCES articles(id) ON DELETE SET NULL,
    FOREIGN KEY (feed_id) REFERENCES feeds(id) ON DELETE CASCADE
);
CREATE INDEX items_article ON items (article_id);
CREATE INDEX items_feed ON items (feed_id, published, article_id);
CREATE INDEX items_guid_hash ON items (guid_hash) WHERE guid_hash IS NOT NULL;
CREATE INDEX items_listed ON items (feed_id) WHERE unlisted_at IS NULL;
CREATE INDEX items_page_hash ON items (page_hash) WHERE page_hash IS NOT NULL;
CREATE INDEX items_published ON items (published, article_id) INCLUDE (feed_id);
CREATE INDEX items_title_hash ON items (title_hash);
CREATE TRIGGER items_published BEFORE INSERT OR UPDATE OF article_id ON items FOR EACH ROW EXECUTE FUNCTION copy_published();

CREATE TABLE pictures (  -- A cache of articles' pictures, so that readers' browsers make no requests to the publisher. Null `data` means requested but not fetched.
    article_id bigint NOT NULL,
    media_type text,
    width integer,
    height integer,
    data bytea,
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    url text NOT NULL,
    requested_at timestamptz NOT NULL DEFAULT now(),
    retry_at timestamptz,  -- set after a failed fetch; no new request is made before this time
    PRIMARY KEY (id),
    FOREIGN KEY (article_id) REFERENCES articles(id) ON DELETE CASCADE
);
CREATE UNIQUE INDEX pictures_url ON pictures (article_id, md5(url));

CREATE UNLOGGED TABLE hosts (  -- Per-host rate limits shared by all workers. Unlogged, because losing them in a crash is harmless.
    name text NOT NULL,
    next_request_at timestamptz NOT NULL,  -- the earliest time at which the next request may start
    throttled_until timestamptz,  -- the end of a backoff that the host requested
    PRIMARY KEY (name)
);

CREATE TABLE robots (
    origin text NOT NULL,
    rules text NOT NULL,
    fetched_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (origin)
);

CREATE TABLE documents (  -- The preprocess tier's output for an article.
    article_id bigint NOT NULL,
    scope bigint NOT NULL DEFAULT 0,
    revision integer NOT NULL,  -- the article revision that it was computed from
    language text NOT NULL,  -- ISO 639-1, or 'und'
    stems text DEFAULT ''::text,  -- the distinct stems of the body, separated by spaces; null after compaction
    packed_document bytea,  -- the remaining fields of a `Document`, serialised; null after compaction
    tokens text NOT NULL,  -- of its title and text, for search, mutes, topics and watches
    published timestamptz NOT NULL,  -- copied from its article
    PRIMARY KEY (article_id),
    FOREIGN KEY (article_id, scope) REFERENCES articles(id, scope) ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE INDEX documents_language ON documents (language);
CREATE INDEX documents_search ON documents USING gin (search_keys(tokens) COLLATE "C") WITH (gin_pending_list_limit='1024');
CREATE TRIGGER term_delta_on_insert_or_delete AFTER INSERT OR DELETE ON documents FOR EACH ROW EXECUTE FUNCTION record_term_delta();
CREATE TRIGGER term_delta_on_update AFTER UPDATE ON documents FOR EACH ROW WHEN (old.scope IS DISTINCT FROM new.scope OR old.language IS DISTINCT FROM new.language OR old.stems IS DISTINCT FROM new.stems) EXECUTE FUNCTION record_term_delta();

CREATE TABLE terms (  -- Document frequencies over articles with scope 0, as of the last merge of `term_deltas`.
    language text NOT NULL,
    stem text NOT NULL,
    document_count integer NOT NULL,
    PRIMARY KEY (language, stem)
);

CREATE TABLE languages (
    language text NOT NULL,
    document_count integer NOT NULL,
    merged_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (language)
);

CREATE TABLE term_deltas (  -- Documents added or removed since the last merge. Writers append here to avoid contention on the hot rows of `terms`.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    language text NOT NULL,
    sign smallint NOT NULL,
    stems text NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE categories (
    name text NOT NULL,
    display_name text,  -- the name in the case in which it was entered
    PRIMARY KEY (name)
);

CREATE TABLE corrections (  -- A category that an operator assigned to an article. It overrides every prediction, and exempts the article from pruning.
    article_id bigint NOT NULL,
    category text NOT NULL,
    corrected_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (article_id),
    FOREIGN KEY (article_id) REFERENCES articles(id) ON DELETE CASCADE,
    FOREIGN KEY (category) REFERENCES categories(name) ON UPDATE CASCADE ON DELETE CASCADE
);

CREATE TABLE category_models (  -- Weights trained on the labels, added to those of the bundled model. Only the latest version is retained.
    version bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    trained_at timestamptz NOT NULL,  -- when its training examples were read
    example_count integer NOT NULL,
    data bytea,  -- null if there are no examples
    PRIMARY KEY (version)
);

CREATE TABLE stories (  -- Clusters of articles about one event. An id is never reused.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    scope bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (id)
);

CREATE TABLE analyses (  -- The ir tier's output for an article.
    article_id bigint NOT NULL,
    revision integer NOT NULL,  -- the article revision that it was computed from
    version integer NOT NULL,
    analysed_at timestamptz NOT NULL DEFAULT now(),  -- the time of the first analysis
    revised_at timestamptz,  -- the time of the last analysis caused by a change of text
    language text NOT NULL,
    word_count integer NOT NULL,
    category text,  -- its label if it has one, else `predicted_category`
    predicted_category text,
    is_labelled boolean NOT NULL DEFAULT false,
    story_id bigint NOT NULL,
    centrality real NOT NULL DEFAULT 1,  -- how representative it is of its story; highest for the lead
    reprint boolean NOT NULL DEFAULT false,  -- it duplicates an earlier article of its story
    is_development boolean NOT NULL DEFAULT true,  -- it started its story or added new information to it
    vector bytea,  -- the model name, then the unit-length embedding in float16; null for a text with no words
    keywords jsonb NOT NULL,  -- stem to TF-IDF weight, for the highest weights only, normalised to unit length
    keyword_spellings jsonb NOT NULL,  -- each stem in `keywords` to its spelling in the article
    phrases text[] NOT NULL,
    fingerprint bytea,  -- a serialised `Fingerprint`; null after compaction
    sentences jsonb NOT NULL,  -- summary candidates, best first; the first n form the summary of length n
    vector_number bigint,  -- increases with each stored vector, so that workers can load recent vectors incrementally
    PRIMARY KEY (article_id),
    FOREIGN KEY (article_id) REFERENCES articles(id) ON DELETE CASCADE,
    FOREIGN KEY (story_id) REFERENCES stories(id)
);
CREATE INDEX analyses_analysed_at ON analyses (analysed_at);
CREATE INDEX analyses_category ON analyses (category);
CREATE INDEX analyses_labelled ON analyses (analysed_at) WHERE is_labelled;
CREATE INDEX analyses_revised ON analyses (revised_at) WHERE revised_at IS NOT NULL;
CREATE INDEX analyses_story ON analyses (story_id);
CREATE INDEX analyses_uncompacted ON analyses (analysed_at) WHERE fingerprint IS NOT NULL;
CREATE INDEX analyses_vector_number ON analyses (vector_number) WHERE vector_number IS NOT NULL;

CREATE TABLE story_keys (  -- An inverted index of articles' top keywords, used to find the few candidate stories for a new article.
    key bigint NOT NULL,  -- hash of the scope and the stem
    published timestamptz NOT NULL,
    story_id bigint NOT NULL,
    article_id bigint NOT NULL,
    FOREIGN KEY (article_id) REFERENCES analyses(article_id) ON DELETE CASCADE
);
CREATE INDEX story_keys_article ON story_keys (article_id);
CREATE INDEX story_keys_key_published ON story_keys (key, published) INCLUDE (story_id);

CREATE TABLE readers (  -- One row for each user.
    user_id bigint NOT NULL,
    hour integer NOT NULL DEFAULT 7,
    zone text NOT NULL DEFAULT 'UTC'::text,
    length integer NOT NULL DEFAULT 15,
    summary_length integer NOT NULL DEFAULT 3,
    top_stories boolean NOT NULL DEFAULT true,
    languages text[] NOT NULL DEFAULT '{}'::text[],  -- empty means all
    provisional_until timestamptz DEFAULT 'infinity'::timestamptz,  -- until this time, the latest digest is rebuilt as articles arrive
    deferred_since timestamptz,  -- set while a due digest waits for the other tiers to clear their backlog
    is_rebuild_requested boolean NOT NULL DEFAULT false,  -- the reader has requested a rebuild of the latest digest
    first_sign_in_at timestamptz,
    headlines_only boolean NOT NULL DEFAULT false,
    quiet_from integer NOT NULL DEFAULT 0,  -- alerts are deferred from this hour to `quiet_until`
    quiet_until integer NOT NULL DEFAULT 0,
    own_feed_limit integer NOT NULL DEFAULT 1000,  -- 0 disables own feeds
    PRIMARY KEY (user_id),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    CHECK (own_feed_limit >= 0)
);
CREATE INDEX readers_provisional ON readers (provisional_until) WHERE provisional_until IS NOT NULL;

CREATE TABLE subscriptions (  -- A reader's overrides of the default, which is to follow shared feeds and their own private feeds.
    user_id bigint NOT NULL,
    feed_id bigint NOT NULL,
    choice text,
    title text NOT NULL DEFAULT ''::text,  -- empty selects the default
    has_own_folder boolean NOT NULL DEFAULT false,  -- `folder_id` overrides the default folder, even if it is null
    folder_id bigint,
    added_url text,  -- the URL as entered, if the reader added the feed. It grants access to a personal feed
    added_at timestamptz,
    paused boolean NOT NULL DEFAULT false,  -- a personal feed is polled until all of its subscribers pause it
    PRIMARY KEY (user_id, feed_id),
    FOREIGN KEY (feed_id) REFERENCES feeds(id) ON DELETE CASCADE,
    FOREIGN KEY (folder_id) REFERENCES folders(id),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    CHECK (choice = ANY (ARRAY['follow'::text, 'always'::text, 'mute'::text]))
);
CREATE INDEX subscriptions_feed ON subscriptions (feed_id, user_id);
CREATE INDEX subscriptions_folder ON subscriptions (folder_id) WHERE folder_id IS NOT NULL;

CREATE TABLE category_choices (
    user_id bigint NOT NULL,
    category text NOT NULL,
    choice text NOT NULL,
    has_suspended_follow boolean NOT NULL DEFAULT false,  -- the mute replaced a follow, which clearing the mute restores
    PRIMARY KEY (user_id, category),
    FOREIGN KEY (category) REFERENCES categories(name) ON UPDATE CASCADE ON DELETE CASCADE,
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    CHECK (choice = 'mute'::text OR NOT has_suspended_follow),
    CHECK (choice = ANY (ARRAY['follow'::text, 'mute'::text]))
);

CREATE TABLE phrase_choices (  -- Followed topics and muted words.
    user_id bigint NOT NULL,
    phrase text NOT NULL,
    choice text NOT NULL,
    has_suspended_follow boolean NOT NULL DEFAULT false,  -- as in `category_choices`
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    CHECK (choice = 'mute'::text OR NOT has_suspended_follow),
    CHECK (choice = ANY (ARRAY['follow'::text, 'mute'::text]))
);
CREATE UNIQUE INDEX phrase_choices_key ON phrase_choices (user_id, lower(phrase));

CREATE TABLE watches (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    user_id bigint NOT NULL,
    name text NOT NULL,
    aliases text[] NOT NULL,
    exclusions text[] NOT NULL,
    requires text[] NOT NULL DEFAULT '{}'::text[],
    match_case boolean NOT NULL DEFAULT false,
    in_today boolean NOT NULL DEFAULT true,
    alert_by_mail boolean NOT NULL DEFAULT false,
    webhook jsonb,
    PRIMARY KEY (id),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);
CREATE UNIQUE INDEX watches_name ON watches (user_id, lower(name));

CREATE TABLE reactions (  -- `read` only hides an article; the other types also train the profile.
    user_id bigint NOT NULL,
    article_id bigint NOT NULL,
    reaction_type text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    revision_id bigint,  -- the starred revision; null while the article is unchanged
    source_name text,  -- for a star, the source's name as the reader saw it
    PRIMARY KEY (user_id, article_id, reaction_type),
    FOREIGN KEY (article_id) REFERENCES articles(id) ON DELETE CASCADE,
    FOREIGN KEY (revision_id) REFERENCES article_revisions(id),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    CHECK (reaction_type = ANY (ARRAY['read'::text, 'open'::text, 'star'::text, 'more'::text, 'less'::text]))
);
CREATE INDEX reactions_article ON reactions (article_id);
CREATE INDEX reactions_revision ON reactions (revision_id) WHERE revision_id IS NOT NULL;
CREATE INDEX reactions_starred ON reactions (user_id, created_at, article_id) WHERE reaction_type = 'star'::text;

CREATE TABLE profile_signals (  -- The profile's training data from each reaction. It is a copy, so that the profile survives pruning and a profile reset keeps the stars.
    user_id bigint NOT NULL,
    article_id bigint NOT NULL,
    reaction_type text NOT NULL,
    created_at timestamptz NOT NULL,
    story_id bigint NOT NULL,
    title text NOT NULL,
    category text,
    vector bytea,
    keywords json NOT NULL,  -- json, because the value is only read whole and jsonb is slow to serialise
    keyword_spellings json NOT NULL,
    feed_id bigint,
    PRIMARY KEY (user_id, article_id, reaction_type),
    FOREIGN KEY (category) REFERENCES categories(name) ON UPDATE CASCADE ON DELETE SET NULL,
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);
CREATE INDEX profile_signals_article ON profile_signals (article_id);

CREATE TABLE digests (  -- Snapshots, which remain after their articles are deleted.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    user_id bigint,
    day date NOT NULL,  -- in the reader's time zone
    kind text NOT NULL,
    created_at timestamptz NOT NULL,  -- when it was first built
    made_at timestamptz NOT NULL,  -- when it was last built
    history jsonb NOT NULL,  -- a `DigestHistory`: the stories, articles and matches that it showed
    content json NOT NULL,  -- the fields of a `Digest` that have no column
    seen_story_ids bigint[] NOT NULL DEFAULT '{}'::bigint[],  -- stories already shown to the reader, which rebuilds of a provisional digest preserve
    briefing_id bigint,
    for_team boolean NOT NULL DEFAULT false,  -- built without personalisation
    draft boolean NOT NULL DEFAULT false,
    send_at timestamptz,  -- when a draft is sent automatically
    is_postdated boolean NOT NULL DEFAULT false,  -- it was dated in the future when a later digest was built
    PRIMARY KEY (id),
    FOREIGN KEY (briefing_id) REFERENCES briefings(id) ON DELETE CASCADE,
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    CHECK ((user_id IS NULL) <> (briefing_id IS NULL)),
    CHECK (kind = ANY (ARRAY['first'::text, 'daily'::text, 'catch-up'::text]))
);
CREATE INDEX digests_briefing ON digests (briefing_id, id) WHERE briefing_id IS NOT NULL;
CREATE INDEX digests_user ON digests (user_id, day);
CREATE UNIQUE INDEX digests_one_per_day ON digests (user_id, day) WHERE NOT is_postdated;

CREATE TABLE removed_private_feeds (  -- Other readers' past digests may contain stories from before the feed became private, and must continue to hide them.
    feed_id bigint NOT NULL,
    owner_id bigint,  -- retained after the account is deleted
    PRIMARY KEY (feed_id)
);

CREATE TABLE mail_preferences (  -- A reader with no row here gets no mail.
    user_id bigint NOT NULL,
    enabled boolean NOT NULL DEFAULT false,
    weekdays integer[] NOT NULL DEFAULT '{1,2,3,4,5,6,7}'::integer[],  -- 1 is Monday
    unsubscribe_secret text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-'::text, ''::text),  -- not hashed, because every mail includes it. It authorises only unsubscribing
    PRIMARY KEY (user_id),
    UNIQUE (unsubscribe_secret),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);

CREATE TABLE deliveries (  -- One row for each mail or webhook request, across all of its attempts.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    user_id bigint NOT NULL,
    digest_id bigint,
    message_id uuid NOT NULL DEFAULT gen_random_uuid(),
    state text NOT NULL DEFAULT 'waiting'::text,
    attempts integer NOT NULL DEFAULT 0,
    error jsonb,
    created_at timestamptz NOT NULL DEFAULT now(),
    retry_at timestamptz,
    sent_at timestamptz,
    purpose text NOT NULL DEFAULT 'digest'::text,
    recipient_id bigint,
    watch_id bigint,
    article_ids bigint[],
    link text,
    webhook_request jsonb,  -- the URL, headers and body; null for a mail
    PRIMARY KEY (id),
    FOREIGN KEY (digest_id) REFERENCES digests(id) ON DELETE CASCADE,
    FOREIGN KEY (recipient_id) REFERENCES recipients(id) ON DELETE CASCADE,
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    FOREIGN KEY (watch_id) REFERENCES watches(id) ON DELETE CASCADE,
    CHECK (purpose = ANY (ARRAY['digest'::text, 'test'::text, 'draft'::text, 'alert'::text, 'invitation'::text, 'password'::text])),
    CHECK (state = ANY (ARRAY['waiting'::text, 'sent'::text, 'failed'::text, 'withdrawn'::text]))
);
CREATE INDEX deliveries_recipient ON deliveries (recipient_id, id) WHERE recipient_id IS NOT NULL;
CREATE INDEX deliveries_user ON deliveries (user_id, id);
CREATE INDEX deliveries_watch ON deliveries (watch_id, id) WHERE watch_id IS NOT NULL;
CREATE UNIQUE INDEX deliveries_digest_recipient_purpose ON deliveries (digest_id, recipient_id, purpose) NULLS NOT DISTINCT WHERE digest_id IS NOT NULL;

CREATE TABLE api_tokens (
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    user_id bigint NOT NULL,
    name text NOT NULL,
    secret_hash bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    used_at timestamptz,
    PRIMARY KEY (id),
    UNIQUE (secret_hash),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);
CREATE INDEX api_tokens_user ON api_tokens (user_id);

CREATE TABLE atom_feeds (  -- `secret` is not hashed, because the settings page shows the URL again for each new feed app.
    user_id bigint NOT NULL,
    secret text NOT NULL,
    PRIMARY KEY (user_id),
    UNIQUE (secret),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);

CREATE TABLE forbidden_responses (  -- Consecutive HTTP 403 responses for each host and job type.
    host text NOT NULL,
    job_type text NOT NULL,
    consecutive_count integer NOT NULL,
    last_response_at timestamptz NOT NULL,
    PRIMARY KEY (host, job_type)
);

CREATE TABLE unread_overrides (  -- Articles that do not become read by age. A `read` reaction still marks them read.
    user_id bigint NOT NULL,
    article_id bigint NOT NULL,
    PRIMARY KEY (user_id, article_id),
    FOREIGN KEY (article_id) REFERENCES articles(id) ON DELETE CASCADE,
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);
CREATE INDEX unread_overrides_article ON unread_overrides (article_id);

CREATE TABLE digest_marks (  -- Read and starred flags that client apps set on digests, which they treat as items.
    digest_id bigint NOT NULL,
    read boolean,
    starred boolean,
    PRIMARY KEY (digest_id),
    FOREIGN KEY (digest_id) REFERENCES digests(id) ON DELETE CASCADE
);

CREATE TABLE briefings (  -- Additional briefings. Each reader's personal briefing is configured by their row in `readers`.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    owner_id bigint NOT NULL,
    name text NOT NULL,
    feeds bigint[] NOT NULL,
    categories text[] NOT NULL,
    languages text[] NOT NULL,
    topics text[] NOT NULL,
    watches bigint[] NOT NULL,
    length integer NOT NULL,
    top_stories boolean NOT NULL,
    weekdays integer[] NOT NULL,
    hours integer[] NOT NULL,
    zone text NOT NULL,
    reviewed boolean NOT NULL,
    review_minutes integer,  -- the delay after which a draft is sent automatically
    due_at timestamptz,
    atom_secret text,
    share_secret text,
    deferred_since timestamptz,  -- set while a due digest waits for the other tiers to clear their backlog
    PRIMARY KEY (id),
    UNIQUE (atom_secret),
    UNIQUE (share_secret),
    FOREIGN KEY (owner_id) REFERENCES users(id) ON DELETE CASCADE
);
CREATE INDEX briefings_owner ON briefings (owner_id);

CREATE TABLE recipients (  -- An unsubscribed recipient's row is retained, so that the email cannot be added again.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    briefing_id bigint NOT NULL,
    user_id bigint,
    email text,
    webhook jsonb,
    secret text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-'::text, ''::text),
    unsubscribed_at timestamptz,
    PRIMARY KEY (id),
    UNIQUE (secret),
    FOREIGN KEY (briefing_id) REFERENCES briefings(id) ON DELETE CASCADE,
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    CHECK ((email IS NULL) <> (webhook IS NULL))
);
CREATE INDEX recipients_briefing ON recipients (briefing_id);
CREATE INDEX recipients_user ON recipients (user_id);

CREATE TABLE alert_phrases (  -- The names of watches that have alerts, tokenised for every language, as an index for matching new articles.
    longest_key text NOT NULL,
    shortest_key text NOT NULL,
    phrase_tokens text NOT NULL,
    watch_id bigint NOT NULL,
    FOREIGN KEY (watch_id) REFERENCES watches(id) ON DELETE CASCADE
);
CREATE INDEX alert_phrases_longest_key ON alert_phrases (longest_key);
CREATE INDEX alert_phrases_watch ON alert_phrases (watch_id);

CREATE TABLE alerts (  -- Candidate articles for each watch's next alert, and articles already notified.
    watch_id bigint NOT NULL,
    article_id bigint NOT NULL,
    is_notified boolean NOT NULL DEFAULT false,
    PRIMARY KEY (watch_id, article_id),
    FOREIGN KEY (article_id) REFERENCES articles(id) ON DELETE CASCADE,
    FOREIGN KEY (watch_id) REFERENCES watches(id) ON DELETE CASCADE
);
CREATE INDEX alerts_article ON alerts (article_id);
CREATE INDEX alerts_pending ON alerts (watch_id) WHERE NOT is_notified;

CREATE TABLE prune_days (
    day date NOT NULL,
    PRIMARY KEY (day)
);

CREATE TABLE filters (  -- A filter with neither `feed_id` nor `folder` applies to every feed.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    user_id bigint NOT NULL,
    feed_id bigint,
    action text NOT NULL,
    field text NOT NULL,
    phrases text[] NOT NULL,
    folder_id bigint,
    exempt_feed_ids bigint[] NOT NULL DEFAULT '{}'::bigint[],  -- the feeds that were in subfolders when filters did not yet cover those
    PRIMARY KEY (id),
    FOREIGN KEY (feed_id) REFERENCES feeds(id) ON DELETE CASCADE,
    FOREIGN KEY (folder_id) REFERENCES folders(id),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE,
    CHECK (action = ANY (ARRAY['keep'::text, 'drop'::text])),
    CHECK (feed_id IS NULL OR folder_id IS NULL),
    CHECK (field = ANY (ARRAY['title'::text, 'text'::text, 'author'::text, 'tag'::text, 'kind'::text]))
);
CREATE INDEX filters_folder ON filters (folder_id) WHERE folder_id IS NOT NULL;
CREATE INDEX filters_user ON filters (user_id);

CREATE TABLE imports (  -- The progress of each reader's latest import of starred items.
    user_id bigint NOT NULL,
    total_count integer NOT NULL,
    added_count integer NOT NULL DEFAULT 0,
    existing_count integer NOT NULL DEFAULT 0,
    errors text[] NOT NULL DEFAULT '{}'::text[],
    PRIMARY KEY (user_id),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);

CREATE TABLE import_batches (  -- Imported entries that the crawler has not stored yet, as JSON.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    user_id bigint NOT NULL,
    entries text NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY (user_id) REFERENCES imports(user_id) ON DELETE CASCADE
);

CREATE TABLE pending_signals (  -- Imported stars, which become profile signals once their articles are analysed.
    article_id bigint NOT NULL,
    user_id bigint NOT NULL,
    PRIMARY KEY (article_id, user_id),
    FOREIGN KEY (article_id) REFERENCES articles(id) ON DELETE CASCADE,
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);

CREATE TABLE merged_stories (  -- Redirects the id of a merged story to the surviving story, for old links and digests.
    id bigint NOT NULL,
    story_id bigint NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY (story_id) REFERENCES stories(id) ON DELETE CASCADE
);
CREATE INDEX merged_stories_story ON merged_stories (story_id);

CREATE TABLE folders (  -- A reader's folders. Filters, watches and briefings refer to them by id.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    user_id bigint NOT NULL,
    parent_id bigint,
    name text NOT NULL,
    path text NOT NULL,  -- derived: the names from the root, joined by ' / '
    PRIMARY KEY (id),
    FOREIGN KEY (parent_id) REFERENCES folders(id),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);
CREATE INDEX folders_parent ON folders (parent_id);
CREATE UNIQUE INDEX folders_path ON folders (user_id, md5(path));

CREATE TABLE default_folders (  -- Maps each value of `feeds.folder` that a reader can see, and its ancestors, to that reader's folder.
    user_id bigint NOT NULL,
    path text NOT NULL,
    folder_id bigint NOT NULL,
    PRIMARY KEY (user_id, path),
    FOREIGN KEY (folder_id) REFERENCES folders(id),
    FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE
);
CREATE INDEX default_folders_folder ON default_folders (folder_id);

CREATE TABLE watch_folders (  -- The folders that limit a watch. One with no row here covers every followed feed.
    watch_id bigint NOT NULL,
    folder_id bigint,  -- null selects the feeds in no folder
    position integer NOT NULL DEFAULT 0,
    UNIQUE NULLS NOT DISTINCT (watch_id, folder_id),
    FOREIGN KEY (folder_id) REFERENCES folders(id) DEFERRABLE INITIALLY DEFERRED,
    FOREIGN KEY (watch_id) REFERENCES watches(id) ON DELETE CASCADE
);
CREATE INDEX watch_folders_folder ON watch_folders (folder_id);

CREATE TABLE briefing_folders (  -- The folders that a briefing draws on.
    briefing_id bigint NOT NULL,
    folder_id bigint,  -- null selects the feeds in no folder
    position integer NOT NULL DEFAULT 0,
    UNIQUE NULLS NOT DISTINCT (briefing_id, folder_id),
    FOREIGN KEY (briefing_id) REFERENCES briefings(id) ON DELETE CASCADE,
    FOREIGN KEY (folder_id) REFERENCES folders(id) DEFERRABLE INITIALLY DEFERRED
);
CREATE INDEX briefing_folders_folder ON briefing_folders (folder_id);

CREATE TABLE article_revisions (  -- An article's content before an edit, copied only if it is starred.
    id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    title text NOT NULL,
    url text,
    author text,
    text text,
    html text NOT NULL DEFAULT ''::text,
    partial boolean NOT NULL DEFAULT false,
    image_url text,
    enclosure_url text,
    enclosure_type text,
    discussion_url text,
    word_count integer NOT NULL DEFAULT 0,
    sentences jsonb NOT NULL DEFAULT '[]'::jsonb,
    PRIMARY KEY (id)
);

CREATE TABLE merged_articles (  -- Redirects the id of a merged article to the surviving article.
    id bigint NOT NULL,
    article_id bigint NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY (article_id) REFERENCES articles(id) ON DELETE CASCADE
);
CREATE INDEX merged_articles_article ON merged_articles (article_id);

CREATE OR REPLACE FUNCTION copy_published()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
BEGIN
    NEW.published := (SELECT published FROM articles WHERE id = NEW.article_id);
    RETURN NEW;
END $function$;

CREATE OR REPLACE FUNCTION ensure_folder(reader bigint, folder_path text)
 RETURNS bigint
 LANGUAGE plpgsql
AS $function$
DECLARE
    names text[] := string_to_array(folder_path, ' / ');
    prefix text;
    parent bigint;
    folder bigint;
BEGIN
    PERFORM lock_folders();
    FOR depth IN 1..coalesce(cardinality(names), 0) LOOP
        parent := folder;
        prefix := array_to_string(names[:depth], ' / ');
        SELECT id INTO folder FROM folders WHERE user_id = reader AND md5(path) = md5(prefix);
        IF NOT FOUND THEN
            INSERT INTO folders (user_id, parent_id, name, path) VALUES (reader, parent, names[depth], prefix)
            RETURNING id INTO folder;
        END IF;
    END LOOP;
    RETURN folder;
END $function$;

CREATE OR REPLACE FUNCTION followed_feeds(reader bigint)
 RETURNS TABLE(feed_id bigint, always boolean)
 LANGUAGE sql
 STABLE
BEGIN ATOMIC
 SELECT reader_feeds.feed_id,
     (NOT (reader_feeds.choice IS DISTINCT FROM 'always'::text))
    FROM reader_feeds(followed_feeds.reader) reader_feeds(feed_id, title, folder_id, folder_path, site, source_type, visibility, choice, is_followed)
   WHERE reader_feeds.is_followed;
END;

CREATE OR REPLACE FUNCTION hash_url(url text)
 RETURNS text
 LANGUAGE sql
 IMMUTABLE PARALLEL SAFE
RETURN md5(regexp_replace(url, '^https?://'::text, ''::text));

CREATE OR REPLACE FUNCTION hidden_feeds(viewer bigint)
 RETURNS TABLE(feed_id bigint)
 LANGUAGE sql
 STABLE
BEGIN ATOMIC
 SELECT f.id
    FROM ( SELECT feeds.id,
             feeds.owner_id
            FROM feeds
           WHERE (feeds.visibility = 'private'::text)
         UNION ALL
          SELECT removed_private_feeds.feed_id,
             removed_private_feeds.owner_id
            FROM removed_private_feeds) f
   WHERE (NOT COALESCE((f.owner_id = hidden_feeds.viewer), ( SELECT (users.role = 'admin'::text)
            FROM users
           WHERE (users.id = hidden_feeds.viewer))));
END;

CREATE OR REPLACE FUNCTION link_default_folder(reader bigint, default_path text)
 RETURNS void
 LANGUAGE plpgsql
AS $function$
DECLARE
    names text[] := string_to_array(default_path, ' / ');
    prefix text;
    parent bigint;
    folder bigint;
BEGIN
    FOR depth IN 1..cardinality(names) LOOP
        parent := folder;
        prefix := array_to_string(names[:depth], ' / ');
        SELECT folder_id INTO folder FROM default_folders WHERE user_id = reader AND path = prefix;
        IF NOT FOUND THEN
            folder := ensure_folder(reader, concat_ws(' / ', (SELECT path FROM folders WHERE id = parent), names[depth]));
            INSERT INTO default_folders (user_id, path, folder_id) VALUES (reader, prefix, folder);
        END IF;
    END LOOP;
END $function$;

CREATE OR REPLACE FUNCTION link_folder_of_feed()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
BEGIN
    PERFORM lock_folders();
    PERFORM link_default_folder(u.id, NEW.folder) FROM users u
    WHERE (NEW.visibility <> 'private' OR coalesce(u.id = NEW.owner_id, u.role = 'admin'))
        AND NOT EXISTS (SELECT FROM default_folders d WHERE d.user_id = u.id AND d.path = NEW.folder);
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION link_folders_of_user()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
BEGIN
    PERFORM link_user_default_folders(NEW.id);
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION link_user_default_folders(reader bigint)
 RETURNS void
 LANGUAGE plpgsql
AS $function$
BEGIN
    PERFORM lock_folders();
    PERFORM link_default_folder(reader, folder)
    FROM (SELECT DISTINCT folder FROM visible_feed_rows(reader) ORDER BY 1) paths;
END $function$;

CREATE OR REPLACE FUNCTION lock_folders()
 RETURNS void
 LANGUAGE sql
RETURN pg_advisory_xact_lock((hashtext('folders'::text))::bigint);

CREATE OR REPLACE FUNCTION reader_feeds(reader bigint)
 RETURNS TABLE(feed_id bigint, title text, folder_id bigint, folder_path text, site text, source_type text, visibility text, choice text, is_followed boolean)
 LANGUAGE sql
 STABLE
BEGIN ATOMIC
 SELECT f.id,
     COALESCE(NULLIF(s.title, ''::text), f.name) AS "coalesce",
     o.id,
     COALESCE(o.path, ''::text) AS "coalesce",
     f.site,
     f.source_type,
     f.visibility,
     s.choice,
     ((s.paused IS NOT TRUE) AND COALESCE((s.choice <> 'mute'::text), (f.visibility <> 'opt-in'::text)))
    FROM (((visible_feed_rows(reader_feeds.reader) f(id, name, folder, site, source_type, visibility)
      LEFT JOIN subscriptions s ON (((s.user_id = reader_feeds.reader) AND (s.feed_id = f.id))))
      LEFT JOIN default_folders d ON (((d.user_id = reader_feeds.reader) AND (d.path = f.folder))))
      LEFT JOIN folders o ON (((o.user_id = reader_feeds.reader) AND (o.id =
         CASE
             WHEN s.has_own_folder THEN s.folder_id
             ELSE d.folder_id
         END))));
END;

CREATE OR REPLACE FUNCTION record_term_delta()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
BEGIN
    IF OLD.scope = 0 AND OLD.stems IS NOT NULL THEN
        INSERT INTO term_deltas (language, sign, stems) VALUES (OLD.language, -1, OLD.stems);
    END IF;
    IF NEW.scope = 0 AND NEW.stems IS NOT NULL THEN
        INSERT INTO term_deltas (language, sign, stems) VALUES (NEW.language, 1, NEW.stems);
    END IF;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION search_keys(tokens text)
 RETURNS text[]
 LANGUAGE plpgsql
 IMMUTABLE PARALLEL SAFE COST 200
AS $function$ BEGIN RETURN string_to_array(lower(tokens COLLATE "C"), ' '); END $function$;

CREATE OR REPLACE FUNCTION visible_feed_rows(viewer bigint)
 RETURNS TABLE(id bigint, name text, folder text, site text, source_type text, visibility text)
 LANGUAGE sql
 STABLE
BEGIN ATOMIC
 SELECT f.id,
     f.name,
     f.folder,
     f.site,
     f.source_type,
     f.visibility
    FROM feeds f
   WHERE ((f.visibility = ANY (ARRAY['shared'::text, 'opt-in'::text])) OR ((f.visibility = 'private'::text) AND (f.owner_id = visible_feed_rows.viewer)) OR ((f.visibility = 'private'::text) AND (f.owner_id IS NULL) AND (EXISTS ( SELECT
            FROM users u
           WHERE ((u.id = visible_feed_rows.viewer) AND (u.role = 'admin'::text))))) OR ((f.visibility = 'personal'::text) AND (f.id = ANY (ARRAY( SELECT s.feed_id
            FROM subscriptions s
           WHERE ((s.user_id = visible_feed_rows.viewer) AND (s.added_url IS NOT NULL)))))));
END;

CREATE OR REPLACE FUNCTION visible_feeds(viewer bigint)
 RETURNS TABLE(feed_id bigint)
 LANGUAGE sql
 STABLE
BEGIN ATOMIC
 SELECT visible_feed_rows.id
    FROM visible_feed_rows(visible_feeds.viewer) visible_feed_rows(id, name, folder, site, source_type, visibility);
END;

CREATE VIEW labels AS
 SELECT DISTINCT ON (article_id) article_id,
    category,
    feed_id
   FROM ( SELECT corrections.article_id,
            corrections.category,
            NULL::bigint AS feed_id
           FROM corrections
        UNION ALL
         SELECT i.article_id,
            f.category,
            f.id
           FROM items i
             JOIN feeds f ON f.id = i.feed_id
             JOIN categories c ON c.name = f.category
             JOIN articles a ON a.id = i.article_id AND (f.visibility <> 'private'::text OR a.scope = f.id)) given
  ORDER BY article_id, feed_id NULLS FIRST;
