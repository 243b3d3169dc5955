CREATE TABLE imports (
    user_id bigint PRIMARY KEY REFERENCES users ON DELETE CASCADE,
    total integer NOT NULL,
    added integer NOT NULL DEFAULT 0,
    known integer NOT NULL DEFAULT 0,
    refused text[] NOT NULL DEFAULT '{}'
);

CREATE TABLE import_batches (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    user_id bigint NOT NULL REFERENCES imports ON DELETE CASCADE,
    entries text NOT NULL
);

CREATE TABLE awaited_signals (
    article_id bigint NOT NULL REFERENCES articles ON DELETE CASCADE,
    user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    PRIMARY KEY (article_id, user_id)
);
