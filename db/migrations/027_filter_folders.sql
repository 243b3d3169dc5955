-- Filters refer to a folder's row, a mute suspends a follow, and stored languages use the codes of articles.

-- The filter covers this folder and its subfolders. With `feed_id` also null, it covers every feed.
ALTER TABLE filters ADD folder_id bigint REFERENCES folders;

-- Feeds in subfolders that the filter skips. It is set only here: filters used to skip subfolders, and an upgrade must
-- not hide articles that the reader saw.
ALTER TABLE filters ADD exempt_feed_ids bigint[] NOT NULL DEFAULT '{}';

-- An empty name selected the feeds in no folder. No row stands for those, so each gets its own copy of the filter.
INSERT INTO filters (user_id, feed_id, action, field, phrases)
SELECT r.user_id, f.id, r.action, r.field, r.phrases
FROM filters r, visible_feeds(r.user_id) v JOIN feeds f ON f.id = v.feed_id
WHERE r.folder = '' AND f.folder = '' AND f.source_type = 'feed' ORDER BY r.id, f.id;
DELETE FROM filters WHERE folder = '';

UPDATE filters r SET folder_id = ensure_folder(r.user_id, r.folder), exempt_feed_ids = ARRAY(
    SELECT f.id FROM visible_feeds(r.user_id) v JOIN feeds f ON f.id = v.feed_id
    WHERE starts_with(f.folder, r.folder || ' / ') ORDER BY f.id
)
WHERE r.folder IS NOT NULL;
ALTER TABLE filters DROP folder, ADD CONSTRAINT filters_scope_check CHECK (feed_id IS NULL OR folder_id IS NULL);
CREATE INDEX filters_folder ON filters (folder_id) WHERE folder_id IS NOT NULL;

-- `has_suspended_follow` is set if the mute replaced a follow, which clearing the mute restores.
ALTER TABLE category_choices
    ADD has_suspended_follow boolean NOT NULL DEFAULT false,
    ADD CONSTRAINT category_choices_suspended_check CHECK (choice = 'mute' OR NOT has_suspended_follow);
ALTER TABLE phrase_choices
    ADD has_suspended_follow boolean NOT NULL DEFAULT false,
    ADD CONSTRAINT phrase_choices_suspended_check CHECK (choice = 'mute' OR NOT has_suspended_follow);

CREATE FUNCTION normalize_language_tags(tags text[]) RETURNS text[] LANGUAGE sql
RETURN ARRAY(
    SELECT DISTINCT coalesce(aliases.code, primary_subtag)
    FROM unnest(tags) tag CROSS JOIN split_part(replace(lower(tag), '_', '-'), '-', 1) primary_subtag
    LEFT JOIN (VALUES ('nb', 'no'), ('nn', 'no'), ('iw', 'he')) aliases (alias, code) ON alias = primary_subtag
    ORDER BY 1
);
UPDATE readers SET languages = normalize_language_tags(languages) WHERE languages <> '{}';
UPDATE briefings SET languages = normalize_language_tags(languages) WHERE languages <> '{}';
DROP FUNCTION normalize_language_tags;
