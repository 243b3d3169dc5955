-- Who may sign in, and as what.

CREATE TABLE users (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email         text NOT NULL,
    name          text NOT NULL DEFAULT '',
    role          text NOT NULL DEFAULT 'reader' CHECK (role IN ('reader', 'operator', 'admin')),
    password_hash text,
    created_at    timestamptz NOT NULL DEFAULT now(),
    disabled_at   timestamptz
);
CREATE UNIQUE INDEX users_email ON users (lower(email));

-- Sessions and links are kept as hashes, so that a copy of the database signs nobody in.
CREATE TABLE sessions (
    secret_hash bytea PRIMARY KEY,
    user_id     bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    seen_at     timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX sessions_user ON sessions (user_id);

CREATE TABLE account_links (
    secret_hash bytea PRIMARY KEY,
    purpose     text NOT NULL CHECK (purpose IN ('first-admin', 'password', 'sign-in')),
    user_id     bigint REFERENCES users ON DELETE CASCADE,
    made_by     bigint REFERENCES users ON DELETE CASCADE,  -- the admin who saw it; null for the command line
    expires_at  timestamptz NOT NULL,
    CHECK ((purpose = 'first-admin') = (user_id IS NULL))
);

-- Recent tries at a password that have not proved right.
CREATE TABLE password_attempts (
    account bytea NOT NULL,                    -- a hash of what was typed: people type passwords there by mistake
    network text NOT NULL,
    made_at timestamptz NOT NULL
);
