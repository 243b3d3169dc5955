-- Renames schema objects to standard technical terms. Only the catalog changes: no table is rewritten.

-- The job queue.
ALTER TABLE work RENAME TO jobs;
ALTER TABLE jobs RENAME kind TO job_type;
ALTER TABLE jobs RENAME subject TO subject_id;
ALTER TABLE jobs RENAME token TO lease_token;
ALTER TABLE jobs RENAME set_aside_at TO dead_lettered_at;
ALTER TABLE jobs RENAME CONSTRAINT work_pkey TO jobs_pkey;
ALTER TABLE jobs RENAME CONSTRAINT work_kind_subject_key TO jobs_job_type_subject_id_key;
ALTER SEQUENCE work_id_seq RENAME TO jobs_id_seq;
ALTER INDEX work_leased RENAME TO jobs_leased;
ALTER INDEX work_next RENAME TO jobs_next_due;
ALTER INDEX work_waiting RENAME TO jobs_pending;

ALTER TABLE work_done RENAME TO job_statistics;
ALTER TABLE job_statistics RENAME items TO job_count;
ALTER TABLE job_statistics RENAME seconds TO busy_seconds;
ALTER TABLE job_statistics RENAME CONSTRAINT work_done_pkey TO job_statistics_pkey;

ALTER TABLE tiers RENAME staffed_at TO last_worker_at;
ALTER TABLE workers RENAME beat_at TO heartbeat_at;

-- Accounts.
ALTER TABLE sessions RENAME seen_at TO last_used_at;
ALTER TABLE account_links RENAME made_by TO created_by;
ALTER TABLE account_links RENAME CONSTRAINT account_links_made_by_fkey TO account_links_created_by_fkey;
ALTER TABLE password_attempts RENAME account TO email_hash;
ALTER TABLE password_attempts RENAME made_at TO attempted_at;

-- The crawler.
ALTER FUNCTION address_key RENAME TO hash_url;
ALTER TABLE feeds RENAME given_url TO original_url;
ALTER TABLE feeds RENAME scheme_guessed TO is_scheme_inferred;
ALTER TABLE feeds RENAME read_at TO last_full_fetch_at;
ALTER TABLE feeds RENAME arrivals TO arrival_times;
ALTER TABLE feeds RENAME held_back TO previous_visibility;
ALTER INDEX feeds_any_address RENAME TO feeds_url;
ALTER INDEX feeds_given_address RENAME TO feeds_original_url;
ALTER INDEX feeds_address RENAME TO feeds_non_private_url;
ALTER INDEX feeds_private_address RENAME TO feeds_private_url;

ALTER TABLE articles RENAME back_item TO is_backfill;
ALTER TABLE articles RENAME text_from TO text_source;
ALTER TABLE articles RENAME fetches TO fetch_count;
ALTER TABLE articles RENAME paragraphs TO paragraph_hashes;
ALTER TABLE articles RENAME kept_for TO retained_for;
ALTER TABLE articles RENAME CONSTRAINT articles_text_from_check TO articles_text_source_check;

ALTER TABLE items RENAME source TO source_hash;
ALTER TABLE items RENAME guid TO guid_hash;
ALTER TABLE items RENAME link TO link_hash;
ALTER TABLE items RENAME page TO page_hash;
ALTER TABLE items RENAME title TO title_hash;
ALTER TABLE items RENAME date TO date_hash;
ALTER TABLE items RENAME body TO body_hash;
ALTER INDEX items_guid RENAME TO items_guid_hash;
ALTER INDEX items_page RENAME TO items_page_hash;
ALTER INDEX items_title RENAME TO items_title_hash;

ALTER TABLE pictures RENAME wanted_at TO requested_at;
ALTER INDEX pictures_address RENAME TO pictures_url;

ALTER TABLE hosts RENAME free_at TO next_request_at;

ALTER TABLE refusals RENAME TO forbidden_responses;
ALTER TABLE forbidden_responses RENAME kind TO job_type;
ALTER TABLE forbidden_responses RENAME count TO consecutive_count;
ALTER TABLE forbidden_responses RENAME last_at TO last_response_at;
ALTER TABLE forbidden_responses RENAME CONSTRAINT refusals_pkey TO forbidden_responses_pkey;

ALTER TABLE imports RENAME total TO total_count;
ALTER TABLE imports RENAME added TO added_count;
ALTER TABLE imports RENAME known TO existing_count;
ALTER TABLE imports RENAME refused TO errors;

-- Preprocessing. Postgres stores a plpgsql body as text, and none of them names a column that is renamed here.
ALTER TABLE documents RENAME words TO packed_document;
ALTER FUNCTION note_term_delta RENAME TO record_term_delta;
ALTER TRIGGER came_or_went ON documents RENAME TO term_delta_on_insert_or_delete;
ALTER TRIGGER changed ON documents RENAME TO term_delta_on_update;
ALTER TABLE terms RENAME documents TO document_count;
ALTER TABLE languages RENAME documents TO document_count;
ALTER TABLE languages RENAME folded_at TO merged_at;

-- Analysis.
ALTER TABLE categories RENAME spelling TO display_name;
ALTER TABLE corrections RENAME made_at TO corrected_at;
ALTER TABLE category_models RENAME made_at TO trained_at;
ALTER TABLE category_models RENAME examples TO example_count;

ALTER TABLE analyses RENAME guess TO predicted_category;
ALTER TABLE analyses RENAME labelled TO is_labelled;
ALTER TABLE analyses RENAME development TO is_development;
ALTER TABLE analyses RENAME words TO keyword_spellings;
ALTER INDEX analyses_time RENAME TO analyses_analysed_at;
ALTER INDEX analyses_whole RENAME TO analyses_uncompacted;
ALTER INDEX story_keys_near RENAME TO story_keys_key_published;

-- Readers.
ALTER TABLE readers RENAME filling_until TO provisional_until;
ALTER TABLE readers RENAME held_since TO deferred_since;
ALTER TABLE readers RENAME remake TO is_rebuild_requested;
ALTER TABLE readers RENAME signed_in_at TO first_sign_in_at;
ALTER INDEX readers_filling RENAME TO readers_provisional;

ALTER TABLE reactions RENAME kind TO reaction_type;
ALTER TABLE reactions RENAME made_at TO created_at;
ALTER TABLE reactions RENAME CONSTRAINT reactions_kind_check TO reactions_reaction_type_check;

ALTER TABLE profile_signals RENAME kind TO reaction_type;
ALTER TABLE profile_signals RENAME made_at TO created_at;
ALTER TABLE profile_signals RENAME words TO keyword_spellings;

ALTER TABLE awaited_signals RENAME TO pending_signals;
ALTER TABLE pending_signals RENAME CONSTRAINT awaited_signals_pkey TO pending_signals_pkey;
ALTER TABLE pending_signals RENAME CONSTRAINT awaited_signals_article_id_fkey TO pending_signals_article_id_fkey;
ALTER TABLE pending_signals RENAME CONSTRAINT awaited_signals_user_id_fkey TO pending_signals_user_id_fkey;

ALTER TABLE kept_unread RENAME TO unread_overrides;
ALTER TABLE unread_overrides RENAME CONSTRAINT kept_unread_pkey TO unread_overrides_pkey;
ALTER TABLE unread_overrides RENAME CONSTRAINT kept_unread_article_id_fkey TO unread_overrides_article_id_fkey;
ALTER TABLE unread_overrides RENAME CONSTRAINT kept_unread_user_id_fkey TO unread_overrides_user_id_fkey;
ALTER INDEX kept_unread_article RENAME TO unread_overrides_article;

-- Digests, alerts and deliveries.
ALTER TABLE digests RENAME opened_at TO created_at;
ALTER TABLE digests RENAME seen TO seen_story_ids;
ALTER TABLE recipients RENAME left_at TO unsubscribed_at;

ALTER TABLE alerts RENAME told TO is_notified;
ALTER INDEX alerts_waiting RENAME TO alerts_pending;

ALTER TABLE alert_names RENAME TO alert_phrases;
ALTER TABLE alert_phrases RENAME key TO longest_key;
ALTER TABLE alert_phrases RENAME other_key TO shortest_key;
ALTER TABLE alert_phrases RENAME name TO phrase_tokens;
ALTER TABLE alert_phrases RENAME CONSTRAINT alert_names_watch_id_fkey TO alert_phrases_watch_id_fkey;
ALTER INDEX alert_names_key RENAME TO alert_phrases_longest_key;
ALTER INDEX alert_names_watch RENAME TO alert_phrases_watch;

ALTER TABLE deliveries RENAME post TO webhook_request;
ALTER TABLE deliveries RENAME CONSTRAINT mails_pkey TO deliveries_pkey;
ALTER TABLE deliveries RENAME CONSTRAINT mails_state_check TO deliveries_state_check;
ALTER TABLE deliveries RENAME CONSTRAINT mails_digest_id_fkey TO deliveries_digest_id_fkey;
ALTER SEQUENCE mails_id_seq RENAME TO deliveries_id_seq;
ALTER INDEX mails_user RENAME TO deliveries_user;
ALTER INDEX deliveries_once RENAME TO deliveries_digest_recipient_purpose;

-- From Postgres 18, each NOT NULL is a constraint whose generated name holds the original table and column names.
-- On earlier versions the query returns no rows.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I', conrelid::regclass, conname, new_name)
        FROM pg_constraint JOIN pg_class t ON t.oid = conrelid
        JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1]),
            concat(relname, '_', attname, '_not_null') AS new_name
        WHERE contype = 'n' AND conname <> new_name AND conrelid = ANY('{
            jobs, job_statistics, workers, sessions, password_attempts, feeds, articles, pictures, hosts,
            forbidden_responses, imports, terms, languages, corrections, category_models, analyses, readers, reactions,
            profile_signals, pending_signals, unread_overrides, digests, alerts, alert_phrases, deliveries
        }'::regclass[])
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
