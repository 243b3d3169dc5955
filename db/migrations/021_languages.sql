-- One embedding for all languages, two more categories, and stories that merge.

INSERT INTO categories (name) VALUES ('crime'), ('lifestyle') ON CONFLICT DO NOTHING;

CREATE TABLE merged_stories (
    id       bigint PRIMARY KEY,
    story_id bigint NOT NULL REFERENCES stories ON DELETE CASCADE
);
CREATE INDEX merged_stories_story ON merged_stories (story_id);

CREATE SEQUENCE vector_numbers;
ALTER TABLE analyses ADD vector_number bigint;
CREATE INDEX analyses_vector_number ON analyses (vector_number) WHERE vector_number IS NOT NULL;

CREATE INDEX profile_signals_article ON profile_signals (article_id);

-- What was made with the English model is made again: first what profiles hold, then the newest articles.
INSERT INTO work (tier, kind, subject, priority, not_before)
SELECT 'ir', 'embed', article_id, 3, now() - row_number() OVER (ORDER BY bool_or(taught), article_id) * interval '1 us'
FROM (SELECT article_id, false AS taught FROM analyses UNION SELECT article_id, true FROM profile_signals) AS stored
GROUP BY article_id;

WITH outdated AS (DELETE FROM category_models RETURNING data)
INSERT INTO work (tier, kind, subject, priority, not_before)
SELECT 'ir', 'refit', 0, 1, now() FROM outdated WHERE data IS NOT NULL LIMIT 1
ON CONFLICT (kind, subject) DO UPDATE SET not_before = now();
