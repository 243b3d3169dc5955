"""Stores digests' reasons and notices as codes, and adds the columns for postdated and deferred digests."""

import re
from typing import Any

from psycopg.types.json import Json

from db.connection import Connection

BATCH_SIZE = 200  # digests
REASON_PATTERNS = {
    "reason.new_in_feeds": r"New in your feeds",
    "reason.coverage": r"Covered by (?P<count>\d+) outlets?",
    "reason.coverage_with_reprints": r"Covered by (?P<count>\d+) outlets? and reprinted by (?P<reprint_count>\d+)",
    "reason.always_feed": r"You marked this feed “always”",
    "reason.rare_feed": r"From a feed that rarely publishes",
    "reason.followed_interest": r"You follow (?P<name>.+)",
    "reason.briefing_topic": r"On (?P<name>.+)",
    "reason.learned_term": r"You have shown interest in “(?P<term>.+)”",
    "reason.learned_theme": r"Like other stories that interested you",
    "reason.learned_category": r"You have shown interest in (?P<name>.+)",
}
SCHEMA_CHANGES = """
    ALTER TABLE digests ADD is_postdated boolean NOT NULL DEFAULT false, DROP CONSTRAINT digests_user_id_day_key;
    COMMENT ON COLUMN digests.is_postdated IS 'it was dated in the future when a later digest was built';
    CREATE INDEX digests_user ON digests (user_id, day);
    CREATE UNIQUE INDEX digests_one_per_day ON digests (user_id, day) WHERE NOT is_postdated;

    ALTER TABLE briefings ADD deferred_since timestamptz;
    COMMENT ON COLUMN briefings.deferred_since IS
        'set while a due digest waits for the other tiers to clear their backlog';
"""


def apply(conn: Connection) -> None:
    conn.execute(SCHEMA_CHANGES)
    last_id = 0
    while rows := conn.execute(
        t"SELECT id, content FROM digests WHERE id > {last_id} ORDER BY id LIMIT {BATCH_SIZE}"
    ).fetchall():
        conn.cursor().executemany(
            "UPDATE digests SET content = %s WHERE id = %s",
            [(Json(convert_content(content)), digest_id) for digest_id, content in rows],
        )
        last_id = rows[-1][0]


def convert_content(content: dict[str, Any]) -> dict[str, Any]:
    """Converts `content` in place. A notice contains feed names and affects no logic, so it stays literal text."""
    content["notice"] = [create_literal(content["notice"])] if content.get("notice") else None
    for section in content["sections"]:
        for story in section["stories"]:
            story["reason"] = parse_reason(story["reason"])
    return content


def parse_reason(text: str) -> dict[str, Any]:
    for code, pattern in REASON_PATTERNS.items():
        if match := re.fullmatch(pattern, text):
            params = match.groupdict().items()
            return {"code": code, "params": {name: int(value) if "count" in name else value for name, value in params}}
    return create_literal(text)


def create_literal(text: str) -> dict[str, Any]:
    return {"code": "literal", "params": {"text": text}}
