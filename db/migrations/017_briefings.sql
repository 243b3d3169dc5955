-- Briefings with recipients, watches that alert, and deliveries by mail or webhook.

CREATE TABLE briefings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner_id bigint NOT NULL REFERENCES users ON DELETE CASCADE,
    name text NOT NULL,
    folders text[] NOT NULL,
    feeds bigint[] NOT NULL,
    categories text[] NOT NULL,
    languages text[] NOT NULL,
    topics text[] NOT NULL,
    watches bigint[] NOT NULL,
    length integer NOT NULL,
    top_stories boolean NOT NULL,
    weekdays integer[] NOT NULL,
    hours integer[] NOT NULL,
    zone text NOT NULL,
    reviewed boolean NOT NULL,
    review_minutes integer,
    due_at timestamptz,
    atom_secret text UNIQUE,
    share_secret text UNIQUE
);
CREATE INDEX briefings_owner ON briefings (owner_id);

CREATE TABLE recipients (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    briefing_id bigint NOT NULL REFERENCES briefings ON DELETE CASCADE,
    user_id bigint REFERENCES users ON DELETE CASCADE,
    email text,
    webhook jsonb,
    secret text NOT NULL UNIQUE DEFAULT replace(gen_random_uuid()::text, '-', ''),
    left_at timestamptz,
    CHECK ((email IS NULL) <> (webhook IS NULL))
);
CREATE INDEX recipients_briefing ON recipients (briefing_id);
CREATE INDEX recipients_user ON recipients (user_id);

ALTER TABLE digests ALTER user_id DROP NOT NULL, ADD briefing_id bigint REFERENCES briefings ON DELETE CASCADE,
    ADD for_team boolean NOT NULL DEFAULT false, ADD draft boolean NOT NULL DEFAULT false, ADD send_at timestamptz,
    ADD CHECK ((user_id IS NULL) <> (briefing_id IS NULL));
CREATE INDEX digests_briefing ON digests (briefing_id, id) WHERE briefing_id IS NOT NULL;

ALTER TABLE watches ADD requires text[] NOT NULL DEFAULT '{}', ADD folders text[] NOT NULL DEFAULT '{}',
    ADD match_case boolean NOT NULL DEFAULT false, ADD in_today boolean NOT NULL DEFAULT true,
    ADD alert_by_mail boolean NOT NULL DEFAULT false, ADD webhook jsonb;

CREATE TABLE alert_names (
    key text COLLATE "C" NOT NULL,
    other_key text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    watch_id bigint NOT NULL REFERENCES watches ON DELETE CASCADE
);
CREATE INDEX alert_names_key ON alert_names (key);
CREATE INDEX alert_names_watch ON alert_names (watch_id);

ALTER TABLE readers ADD quiet_from integer NOT NULL DEFAULT 0, ADD quiet_until integer NOT NULL DEFAULT 0;

CREATE TABLE alerts (
    watch_id bigint REFERENCES watches ON DELETE CASCADE,
    article_id bigint REFERENCES articles ON DELETE CASCADE,
    told boolean NOT NULL DEFAULT false,
    PRIMARY KEY (watch_id, article_id)
);
CREATE INDEX alerts_article ON alerts (article_id);
CREATE INDEX alerts_waiting ON alerts (watch_id) WHERE NOT told;

ALTER TABLE mails RENAME TO deliveries;
ALTER TABLE deliveries DROP CONSTRAINT mails_user_id_fkey, DROP CONSTRAINT mails_digest_id_key,
    ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE CASCADE,
    ADD purpose text NOT NULL DEFAULT 'digest'
        CHECK (purpose IN ('digest', 'test', 'draft', 'alert', 'invitation', 'password')),
    ADD recipient_id bigint REFERENCES recipients ON DELETE CASCADE,
    ADD watch_id bigint REFERENCES watches ON DELETE CASCADE,
    ADD article_ids bigint[], ADD link text, ADD post jsonb;
UPDATE deliveries SET purpose = 'test' WHERE digest_id IS NULL;
CREATE UNIQUE INDEX deliveries_once ON deliveries (digest_id, recipient_id, purpose) NULLS NOT DISTINCT
    WHERE digest_id IS NOT NULL;
CREATE INDEX deliveries_recipient ON deliveries (recipient_id, id) WHERE recipient_id IS NOT NULL;
CREATE INDEX deliveries_watch ON deliveries (watch_id, id) WHERE watch_id IS NOT NULL;
