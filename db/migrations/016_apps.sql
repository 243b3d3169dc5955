CREATE TABLE kept_unread (
    user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    article_id bigint NOT NULL REFERENCES articles ON DELETE CASCADE,
    PRIMARY KEY (user_id, article_id)
);
CREATE INDEX kept_unread_article ON kept_unread (article_id);

CREATE TABLE digest_marks (
    digest_id bigint PRIMARY KEY REFERENCES digests ON DELETE CASCADE,
    read boolean,
    starred boolean
);
