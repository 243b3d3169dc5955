-- Articles have a kind, and keep what their item says of its discussion, its media file and its publisher.

ALTER TABLE articles ADD kind text NOT NULL DEFAULT 'report'
    CHECK (kind IN ('report', 'post', 'release', 'episode', 'video', 'picture', 'paper', 'link')),
    ADD discussion_url text, ADD enclosure_type text, ADD duration integer, ADD publisher text;

UPDATE articles SET kind = 'release' WHERE url ~ '/(releases/tag|-/releases|-/tags)/';
UPDATE articles SET kind = 'paper' WHERE left(text, 100) ~ '(^|\n|Announce Type: \S+ )Abstract:';
UPDATE articles SET kind = 'video', partial = false
WHERE enclosure_url ~* '\.(mp4|m4v|webm|mov)(\?|$)' AND text_from = 'feed' OR url ~ '/watch\?v=|/videos/watch/';
UPDATE articles SET kind = 'episode', partial = false
WHERE enclosure_url ~* '\.(mp3|m4a|aac|ogg|opus)(\?|$)' AND text_from = 'feed';
