CREATE TABLE filters (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    feed_id bigint REFERENCES feeds ON DELETE CASCADE,
    folder text,
    action text NOT NULL CHECK (action IN ('keep', 'drop')),
    field text NOT NULL CHECK (field IN ('title', 'text', 'author', 'tag', 'kind')),
    phrases text[] NOT NULL,
    CHECK (feed_id IS NULL OR folder IS NULL)
);
CREATE INDEX filters_user ON filters (user_id);
