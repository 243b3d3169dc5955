-- How digests reach readers outside the web pages.

-- A reader with no row here gets no mail.
CREATE TABLE mail_preferences (
    user_id  bigint PRIMARY KEY REFERENCES users ON DELETE CASCADE,
    enabled  boolean NOT NULL DEFAULT false,
    weekdays int[] NOT NULL DEFAULT '{1,2,3,4,5,6,7}',  -- 1 is Monday
    -- Every mail repeats it, so it is not hashed. All that it can do is turn the mail off.
    unsubscribe_secret text NOT NULL UNIQUE DEFAULT replace(gen_random_uuid()::text, '-', '')
);

-- One row for each message, however many tries it takes.
CREATE TABLE mails (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id    bigint NOT NULL REFERENCES mail_preferences ON DELETE CASCADE,
    digest_id  bigint UNIQUE REFERENCES digests ON DELETE CASCADE,  -- null for a test mail
    message_id uuid NOT NULL DEFAULT gen_random_uuid(),
    state      text NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'sent', 'failed', 'withdrawn')),
    attempts   int NOT NULL DEFAULT 0,
    error      text,
    created_at timestamptz NOT NULL DEFAULT now(),
    retry_at   timestamptz,
    sent_at    timestamptz
);
CREATE INDEX mails_user ON mails (user_id, id);

CREATE TABLE api_tokens (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id     bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    name        text NOT NULL,
    secret_hash bytea NOT NULL UNIQUE,
    created_at  timestamptz NOT NULL DEFAULT now(),
    used_at     timestamptz
);
CREATE INDEX api_tokens_user ON api_tokens (user_id);

-- The settings page shows the address again for each new feed app, so the secret is not hashed.
CREATE TABLE atom_feeds (
    user_id bigint PRIMARY KEY REFERENCES users ON DELETE CASCADE,
    secret  text NOT NULL UNIQUE
);

-- For a reader's stars among their many read marks, and for the page of a category with few articles.
CREATE INDEX reactions_starred ON reactions (user_id, made_at, article_id) WHERE kind = 'star';
CREATE INDEX analyses_category ON analyses (category);
