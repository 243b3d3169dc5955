-- A star carries its article's date, so that a page of starred articles reads only those that it shows.

ALTER TABLE reactions ADD published timestamptz;  -- null for other reactions
UPDATE reactions r SET published = a.published FROM articles a WHERE a.id = r.article_id AND r.kind = 'star';
CREATE TRIGGER stars_published BEFORE INSERT ON reactions
    FOR EACH ROW WHEN (NEW.kind = 'star') EXECUTE FUNCTION copy_published();
CREATE INDEX reactions_starred_by_date ON reactions (user_id, published, article_id) WHERE kind = 'star';
