-- Watches and briefings refer to their owner's folders by id, so that a rename cannot change their sources.

-- The folders that limit a watch. A watch with no row here covers every followed feed.
CREATE TABLE watch_folders (
    watch_id  bigint NOT NULL REFERENCES watches ON DELETE CASCADE,
    folder_id bigint,  -- null selects the feeds that are in no folder
    position  integer NOT NULL DEFAULT 0,
    UNIQUE NULLS NOT DISTINCT (watch_id, folder_id)
);
CREATE INDEX watch_folders_folder ON watch_folders (folder_id);

-- The folders that a briefing draws on.
CREATE TABLE briefing_folders (
    briefing_id bigint NOT NULL REFERENCES briefings ON DELETE CASCADE,
    folder_id   bigint,  -- null selects the feeds that are in no folder
    position    integer NOT NULL DEFAULT 0,
    UNIQUE NULLS NOT DISTINCT (briefing_id, folder_id)
);
CREATE INDEX briefing_folders_folder ON briefing_folders (folder_id);

-- A path that no feed has any longer gets an empty folder, because dropping it could leave no limit at all.
INSERT INTO watch_folders
SELECT id, ensure_folder(user_id, path), position
FROM watches, unnest(folders) WITH ORDINALITY AS selected (path, position) ORDER BY id, position
ON CONFLICT DO NOTHING;
INSERT INTO briefing_folders
SELECT id, ensure_folder(owner_id, path), position
FROM briefings, unnest(folders) WITH ORDINALITY AS selected (path, position) ORDER BY id, position
ON CONFLICT DO NOTHING;

-- Deferred, because deleting a user cascades to both sides in no fixed order.
ALTER TABLE watch_folders ADD FOREIGN KEY (folder_id) REFERENCES folders DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE briefing_folders ADD FOREIGN KEY (folder_id) REFERENCES folders DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE watches DROP folders;
ALTER TABLE briefings DROP folders;
