-- An article can have many pictures, and a picture has a row from when it is first wanted.

DELETE FROM work WHERE kind = 'picture';
DELETE FROM pictures p USING articles a WHERE a.id = p.article_id AND a.image_url IS NULL;

ALTER TABLE pictures DROP CONSTRAINT pictures_pkey, ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, ADD url text,
    ADD wanted_at timestamptz NOT NULL DEFAULT now(), ADD retry_at timestamptz,
    ALTER media_type DROP NOT NULL, ALTER width DROP NOT NULL, ALTER height DROP NOT NULL, ALTER data DROP NOT NULL;
UPDATE pictures p SET url = a.image_url FROM articles a WHERE a.id = p.article_id;
ALTER TABLE pictures ALTER url SET NOT NULL;
CREATE UNIQUE INDEX pictures_address ON pictures (article_id, md5(url));
