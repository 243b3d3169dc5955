-- Stores feeds' health and deliveries' errors as messages: a code with parameters. Existing sentences become literal
-- text, except a mail server's rejections, whose code decides who may read them.

ALTER TABLE feeds
    ALTER health DROP DEFAULT,
    ALTER health TYPE jsonb USING jsonb_build_object('code', 'literal', 'params', jsonb_build_object('text', health)),
    ALTER health SET DEFAULT '{"code": "health.awaiting_first_poll", "params": {}}';
COMMENT ON COLUMN feeds.health IS 'the result of the last poll, as a message: {code, params}';

ALTER TABLE deliveries ALTER error TYPE jsonb USING CASE
    WHEN error ~ '^The mail server refused the (address|message): ' THEN jsonb_build_object(
        'code', 'delivery.' || substring(error FROM 'address|message') || '_rejected',
        'params', jsonb_build_object('reply', substring(error FROM ': (.*)'))
    )
    WHEN error IS NOT NULL THEN jsonb_build_object('code', 'literal', 'params', jsonb_build_object('text', error))
END;
COMMENT ON COLUMN deliveries.error IS 'why the last attempt failed, as a message: {code, params}';
