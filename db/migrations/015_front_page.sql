-- A reader can choose headlines only, and no post waits for a later digest.

ALTER TABLE readers ADD headlines_only boolean NOT NULL DEFAULT false;

-- Those that were waiting count as new, and so enter the next.
UPDATE analyses SET analysed_at = now() WHERE article_id IN (
    SELECT jsonb_array_elements(history -> 'carried')::bigint
    FROM (SELECT DISTINCT ON (user_id) history FROM digests ORDER BY user_id, day DESC) newest
);
UPDATE digests SET history = history - 'carried';
