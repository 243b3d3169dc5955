-- Stars keep the revision that the reader saw, merged articles keep their ids, and single items can be withheld.

-- An article's content before a change, copied only if it is starred. Rows that no star refers to are pruned.
CREATE TABLE article_revisions (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    title          text NOT NULL,
    url            text,
    author         text,
    text           text,  -- null if it can be derived from `html`
    html           text NOT NULL DEFAULT '',
    partial        boolean NOT NULL DEFAULT false,
    image_url      text,
    enclosure_url  text,
    enclosure_type text,
    discussion_url text,
    word_count     integer NOT NULL DEFAULT 0,
    sentences      jsonb NOT NULL DEFAULT '[]'  -- its summary; empty if it had not been analysed
);

ALTER TABLE reactions
    ADD revision_id bigint REFERENCES article_revisions,  -- the starred revision; null while the article is unchanged
    ADD source_name text;  -- for a star, the source's name as the reader saw it
CREATE INDEX reactions_revision ON reactions (revision_id) WHERE revision_id IS NOT NULL;

UPDATE reactions r SET source_name = coalesce(
    (
        SELECT CASE WHEN f.source_type = 'saved' THEN a.publisher ELSE f.name END
        FROM items i JOIN visible_feeds(r.user_id) USING (feed_id) JOIN feeds f ON f.id = i.feed_id
        LEFT JOIN subscriptions s ON s.user_id = r.user_id AND s.feed_id = f.id
        WHERE i.article_id = a.id
        ORDER BY s.choice IS NOT DISTINCT FROM 'mute', s.choice IS NULL AND f.visibility = 'opt-in',
            f.id <> a.feed_id, f.id
        LIMIT 1
    ),
    CASE WHEN r.user_id = ANY(a.retained_for) THEN a.publisher END
)
FROM articles a WHERE a.id = r.article_id AND r.reaction_type = 'star';

ALTER TABLE articles ADD publisher_url text;  -- for an imported article, the site of the feed that `publisher` names

-- Redirects the id of a merged article to the surviving article, for old links, digests and apps.
CREATE TABLE merged_articles (
    id         bigint PRIMARY KEY,
    article_id bigint NOT NULL REFERENCES articles ON DELETE CASCADE
);
CREATE INDEX merged_articles_article ON merged_articles (article_id);

ALTER TABLE feeds
    DROP CONSTRAINT feeds_source_type_check,
    ADD CONSTRAINT feeds_source_type_check CHECK (source_type IN ('feed', 'saved', 'withheld')),
    ADD parent_feed_id bigint UNIQUE REFERENCES feeds;  -- for a 'withheld' source, the feed whose items it holds because they repeat a secret of its URL

-- A hidden star now shows its headline, which the private feed may have changed since it was starred. If the headline
-- contains any long token of the feed's URL, the star gets a revision with a placeholder title instead.
WITH unsafe_stars AS (
    SELECT r.user_id, a.id, nextval(pg_get_serial_sequence('article_revisions', 'id')) AS revision_id
    FROM reactions r JOIN articles a ON a.id = r.article_id JOIN feeds f ON f.id = a.scope
    WHERE r.reaction_type = 'star' AND f.previous_visibility IS NOT NULL
        AND f.id IN (SELECT feed_id FROM hidden_feeds(r.user_id))
        AND EXISTS (
            SELECT FROM regexp_matches(concat_ws(' ', f.url, f.original_url), '[A-Za-z0-9]{6,}', 'g') AS token
            WHERE strpos(a.title, token[1]) > 0 AND strpos(f.host, token[1]) = 0
        )
), revisions AS (
    INSERT INTO article_revisions (id, title) OVERRIDING SYSTEM VALUE SELECT revision_id, 'Untitled' FROM unsafe_stars
)
UPDATE reactions r SET revision_id = s.revision_id FROM unsafe_stars s
WHERE (r.user_id, r.article_id, r.reaction_type) = (s.user_id, s.id, 'star');
