-- Folders become rows of each reader, subscriptions gain a title and a folder, and readers can add feeds.

ALTER TABLE readers ADD own_feed_limit integer NOT NULL DEFAULT 1000 CHECK (own_feed_limit >= 0);  -- 0 disables own feeds

ALTER TABLE feeds
    ADD source_type text NOT NULL DEFAULT 'feed' CHECK (source_type IN ('feed', 'saved')),  -- 'saved' holds a reader's imported stars
    DROP CONSTRAINT feeds_visibility_check,
    ADD CONSTRAINT feeds_visibility_check CHECK (visibility IN ('shared', 'opt-in', 'personal', 'private')),
    -- All of its subscribers share a personal feed's row, so the row holds nothing that one of them entered.
    ADD CONSTRAINT feeds_personal_check
        CHECK (visibility <> 'personal' OR (custom_title = '' AND folder = '' AND owner_id IS NULL AND category IS NULL));

UPDATE feeds SET source_type = 'saved', paused = true, state = 'waiting', failures = 0
WHERE url = 'https://imported.invalid/stars';
DELETE FROM jobs WHERE job_type = 'poll' AND subject_id IN (SELECT id FROM feeds WHERE source_type = 'saved');

-- Personal feeds have no unique index on their URL, because a conflict would reveal that one exists.
DROP INDEX feeds_non_private_url;
CREATE UNIQUE INDEX feeds_common_url ON feeds (hash_url(url)) WHERE visibility IN ('shared', 'opt-in');
CREATE INDEX feeds_private_owner ON feeds (owner_id) WHERE visibility = 'private';

-- A reader's folders. Filters, watches and briefings refer to them by id.
CREATE TABLE folders (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id   bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    parent_id bigint REFERENCES folders,
    name      text NOT NULL,
    path      text NOT NULL  -- derived: the names from the root to this folder, joined by ' / '
);
CREATE UNIQUE INDEX folders_path ON folders (user_id, md5(path));
CREATE INDEX folders_parent ON folders (parent_id);

-- Maps each value of `feeds.folder` that a reader can see, and each of its ancestors, to that reader's folder.
CREATE TABLE default_folders (
    user_id   bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    path      text NOT NULL,
    folder_id bigint NOT NULL REFERENCES folders,
    PRIMARY KEY (user_id, path)
);
CREATE INDEX default_folders_folder ON default_folders (folder_id);

ALTER TABLE subscriptions
    ALTER choice DROP NOT NULL,
    ADD title text NOT NULL DEFAULT '',  -- empty selects the feed's name
    ADD has_own_folder boolean NOT NULL DEFAULT false,  -- `folder_id` overrides the default folder, even if null
    ADD folder_id bigint REFERENCES folders,
    ADD added_url text,  -- the URL as entered, if the reader added the feed. It grants access to a personal feed
    ADD added_at timestamptz,
    ADD paused boolean NOT NULL DEFAULT false;  -- a personal feed is polled until all of its subscribers pause it
CREATE INDEX subscriptions_feed ON subscriptions (feed_id, user_id);
CREATE INDEX subscriptions_folder ON subscriptions (folder_id) WHERE folder_id IS NOT NULL;

-- The feeds that `viewer` may see. It is one relation with one indexed condition per visibility, so that the planner
-- can both list them with a bitmap scan and test a single feed by its primary key.
CREATE FUNCTION visible_feed_rows(viewer bigint)
RETURNS TABLE (id bigint, name text, folder text, site text, source_type text, visibility text) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT f.id, f.name, f.folder, f.site, f.source_type, f.visibility FROM feeds f
    WHERE f.visibility IN ('shared', 'opt-in')
        OR f.visibility = 'private' AND f.owner_id = viewer
        OR f.visibility = 'private' AND f.owner_id IS NULL
            AND EXISTS (SELECT FROM users u WHERE u.id = viewer AND u.role = 'admin')
        OR f.visibility = 'personal'
            AND f.id = ANY(ARRAY(SELECT s.feed_id FROM subscriptions s WHERE s.user_id = viewer AND s.added_url IS NOT NULL));
END;

CREATE OR REPLACE FUNCTION visible_feeds(viewer bigint) RETURNS TABLE (feed_id bigint) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT id FROM visible_feed_rows(viewer);
END;

-- The feeds that `reader` may see, with their choice, and their own title and folder or else the defaults.
-- A feed in no folder has a null `folder_id` and an empty `folder_path`.
-- It reads each table once, and the planner removes the joins whose columns a caller does not use.
CREATE FUNCTION reader_feeds(reader bigint)
RETURNS TABLE (
    feed_id bigint, title text, folder_id bigint, folder_path text, site text, source_type text, visibility text,
    choice text, is_followed boolean
) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT f.id, coalesce(nullif(s.title, ''), f.name), o.id, coalesce(o.path, ''), f.site, f.source_type, f.visibility,
        s.choice, s.paused IS NOT TRUE AND coalesce(s.choice <> 'mute', f.visibility <> 'opt-in')
    FROM visible_feed_rows(reader) f
    LEFT JOIN subscriptions s ON s.user_id = reader AND s.feed_id = f.id
    LEFT JOIN default_folders d ON d.user_id = reader AND d.path = f.folder
    LEFT JOIN folders o ON o.user_id = reader AND o.id = CASE WHEN s.has_own_folder THEN s.folder_id ELSE d.folder_id END;
END;

CREATE OR REPLACE FUNCTION followed_feeds(reader bigint) RETURNS TABLE (feed_id bigint, always boolean) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT feed_id, choice IS NOT DISTINCT FROM 'always' FROM reader_feeds(reader) WHERE is_followed;
END;

-- Serialises changes of folders until the transaction ends. Take it after the lock on articles.
CREATE FUNCTION lock_folders() RETURNS void LANGUAGE sql
RETURN pg_advisory_xact_lock(hashtext('folders'));

-- Returns the id of the folder of `reader` at `folder_path`, creating it and its ancestors. An empty path gives null.
CREATE FUNCTION ensure_folder(reader bigint, folder_path text) RETURNS bigint LANGUAGE plpgsql AS $$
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
END $$;

-- Adds the missing `default_folders` rows for `default_path` and its ancestors. A new subfolder is created inside
-- the reader's folder for its parent, wherever the reader has moved that.
CREATE FUNCTION link_default_folder(reader bigint, default_path text) RETURNS void LANGUAGE plpgsql AS $$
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
END $$;

CREATE FUNCTION link_user_default_folders(reader bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_folders();
    PERFORM link_default_folder(reader, folder)
    FROM (SELECT DISTINCT folder FROM visible_feed_rows(reader) ORDER BY 1) paths;
END $$;

CREATE FUNCTION link_folders_of_user() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM link_user_default_folders(NEW.id);
    RETURN NULL;
END $$;

CREATE FUNCTION link_folder_of_feed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_folders();
    PERFORM link_default_folder(u.id, NEW.folder) FROM users u
    WHERE (NEW.visibility <> 'private' OR coalesce(u.id = NEW.owner_id, u.role = 'admin'))
        AND NOT EXISTS (SELECT FROM default_folders d WHERE d.user_id = u.id AND d.path = NEW.folder);
    RETURN NULL;
END $$;

CREATE TRIGGER users_default_folders AFTER INSERT OR UPDATE OF role ON users
FOR EACH ROW EXECUTE FUNCTION link_folders_of_user();
CREATE TRIGGER feeds_default_folder AFTER INSERT OR UPDATE OF folder, visibility, owner_id ON feeds
FOR EACH ROW WHEN (NEW.folder <> '') EXECUTE FUNCTION link_folder_of_feed();

SELECT link_user_default_folders(id) FROM users ORDER BY id;
