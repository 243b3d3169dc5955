"""No feed speaks for another, a feed that repeats a secret is private, and feeds and first digests have a state.

The detection of secrets is frozen here as it was released, so that this migration's effect never changes.
"""

import re
from urllib.parse import unquote, urlsplit

from db.connection import Connection

CHANGES = r"""
ALTER TABLE feeds ADD held_back text, ADD address_public boolean NOT NULL DEFAULT false,
    ADD state text NOT NULL DEFAULT 'waiting'
    CHECK (state IN ('waiting', 'healthy', 'failing', 'stopped', 'suspended'));
UPDATE feeds SET state = CASE
    WHEN paused AND health LIKE 'Stopped%' THEN 'stopped' WHEN failures > 0 THEN 'failing'
    WHEN health LIKE 'Working%' THEN 'healthy' ELSE 'waiting' END;
UPDATE feeds f SET paused = true, state = 'suspended' FROM users u
WHERE u.id = f.owner_id AND u.disabled_at IS NOT NULL AND NOT f.paused
    AND (f.visibility = 'private' OR f.url ~ '^\w+://[^/?#]*@');
DELETE FROM work WHERE kind = 'poll' AND subject IN (SELECT id FROM feeds WHERE paused);

-- An item that was shown in another feed's words is forgotten, and comes back as its own at the next poll.
DELETE FROM items i USING articles a, items first, feeds f, feeds first_feed
WHERE a.id = i.article_id AND (first.article_id, first.feed_id) = (a.id, a.feed_id) AND i.feed_id <> a.feed_id
    AND f.id = i.feed_id AND first_feed.id = a.feed_id
    AND (i.title <> first.title AND f.site <> first_feed.site
        OR a.text_from = 'feed' AND i.body IS DISTINCT FROM first.body);
-- Every feed is read in full again, which also gives back the words that were blanked as secrets.
UPDATE feeds SET etag = NULL, last_modified = NULL, document_hash = NULL, items_hash = NULL;

ALTER TABLE profile_signals ADD feed_id bigint;
UPDATE profile_signals s SET feed_id = a.feed_id FROM articles a WHERE a.id = s.article_id;
ALTER TABLE categories ADD spelling text;
ALTER TABLE digests ADD seen bigint[] NOT NULL DEFAULT '{}';
ALTER TABLE readers DROP has_chosen, ADD remake boolean NOT NULL DEFAULT false, ADD signed_in_at timestamptz;
UPDATE readers r SET signed_in_at = u.created_at FROM users u
WHERE u.id = r.user_id AND (u.password_hash IS NOT NULL OR EXISTS (SELECT FROM reactions WHERE user_id = u.id));
"""
REPEATS = """
    SELECT FROM articles a, unnest(%s::text[]) AS secret
    WHERE feed_id = %s AND strpos(concat_ws(' ', url, title, author, html, image_url, enclosure_url), secret) > 0
    LIMIT 1
"""
HIDE = [
    "DELETE FROM items i USING articles a WHERE a.id = i.article_id AND a.feed_id <> i.feed_id"
    " AND %(feed)s IN (a.feed_id, i.feed_id)",
    "UPDATE articles SET scope = feed_id WHERE feed_id = %(feed)s",
    # Its owner may have the same address as a private feed already. A fragment is never sent.
    """
    UPDATE feeds f SET held_back = visibility, visibility = 'private', url = url || coalesce((
        SELECT '#' || f.id FROM feeds o WHERE address_key(o.url) = address_key(f.url) AND o.visibility = 'private'
            AND o.owner_id IS NOT DISTINCT FROM f.owner_id
    ), '') WHERE id = %(feed)s
    """,
]


def apply(conn: Connection) -> None:
    conn.execute(CHANGES)
    for feed in conn.execute("SELECT id, url, given_url FROM feeds WHERE visibility <> 'private'").fetchall():
        suspects = list(_extract_secrets(feed.url) | _extract_secrets(feed.given_url or ""))
        if suspects and conn.execute(REPEATS, [suspects, feed.id]).rowcount:
            for statement in HIDE:
                conn.execute(statement, {"feed": feed.id})


def _extract_secrets(url: str) -> set[str]:
    parts = urlsplit(url)
    query = re.sub(r"(?:channel|playlist)_id=[^&]*", "", parts.query)
    runs = re.findall("[A-Za-z0-9]{8,}", unquote(f"{parts.username or ''} {parts.path} {query}"))
    values = re.findall(r"(?i)[^=&]*(?:token|key|auth|secret|pass|sig)[^=&]*=([^&]+)", parts.query)
    values = [value for value in values if len(value) >= 6]
    secrets = {text for text in runs + values if not all(map(_is_name, re.findall("[A-Za-z0-9]+", text)))}
    secrets |= {value for value in values if re.search(r"[A-Za-z]{16}|\d", value)}
    return secrets | ({f":{parts.password}@"} if parts.password else set())


def _is_name(run: str) -> bool:
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", run)
    numbers, words = [part for part in parts if part.isdigit()], [part.lower() for part in parts if part.isalpha()]
    if len(numbers) > 1 or any(len(number) > 4 for number in numbers):
        return len(run) < 6
    return (len(words) < 3 or len(run) / len(parts) >= 3.5) and all(map(_is_pronounceable, words))


def _is_pronounceable(word: str) -> bool:
    vowel_count, rare_count = len(re.findall("[aeiouy]", word)), len(re.findall("[jqx]", word))
    return len(word) < 7 or (
        len(word) < 25 and 5 * vowel_count >= len(word) and rare_count < 2 and not re.search("[^aeiouy]{6}", word)
    )
