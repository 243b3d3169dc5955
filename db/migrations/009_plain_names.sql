-- The schema takes the names that the code and the manual use.

ALTER TABLE analyses RENAME copy TO reprint;
ALTER TABLE digests RENAME ledger TO history;
ALTER TABLE feeds RENAME document TO document_hash;
ALTER TABLE feeds RENAME listing TO items_hash;

ALTER TABLE lessons RENAME TO profile_signals;
ALTER INDEX lessons_pkey RENAME TO profile_signals_pkey;
ALTER TABLE profile_signals RENAME CONSTRAINT lessons_user_id_fkey TO profile_signals_user_id_fkey;
ALTER TABLE profile_signals RENAME CONSTRAINT lessons_category_fkey TO profile_signals_category_fkey;

-- Code that a reader can follow starts work, not triggers.
DROP FUNCTION fill_first_digests, welcome_reader CASCADE;
DROP FUNCTION ask_for_digests, articles_are_arriving;

ALTER TABLE analyses ALTER fingerprint SET NOT NULL;
