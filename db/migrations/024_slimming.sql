-- Older articles give up what only recent ones need.

ALTER TABLE articles ALTER text DROP NOT NULL;
ALTER TABLE documents ALTER stems DROP NOT NULL, ALTER words DROP NOT NULL;
ALTER TABLE analyses ALTER fingerprint DROP NOT NULL;
CREATE INDEX analyses_whole ON analyses (analysed_at) WHERE fingerprint IS NOT NULL;

CREATE OR REPLACE FUNCTION note_term_delta() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.scope = 0 AND OLD.stems IS NOT NULL THEN
        INSERT INTO term_deltas (language, sign, stems) VALUES (OLD.language, -1, OLD.stems);
    END IF;
    IF NEW.scope = 0 AND NEW.stems IS NOT NULL THEN
        INSERT INTO term_deltas (language, sign, stems) VALUES (NEW.language, 1, NEW.stems);
    END IF;
    RETURN NULL;
END $$;
