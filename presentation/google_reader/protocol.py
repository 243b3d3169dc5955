"""The protocol's formats for item ids, stream ids, timestamps and responses."""

import re
from datetime import datetime

import orjson
from fastapi import Response
from fastapi.responses import PlainTextResponse

from db.errors import DaybriefError
from presentation.formats.google_reader_format import ITEM_ID_PREFIX
from presentation.services.reading.article_lists import EPOCH, MICROSECOND

QUERY_METHODS = ["GET", "POST"]


def parse_item_id(raw_id: str) -> int:
    """Parses `raw_id` in the short form (decimal) or the long form (hexadecimal, with an optional prefix)."""
    if re.fullmatch(r"[1-9][0-9]{0,14}", raw_id):
        return int(raw_id)
    if re.fullmatch(r"[0-7]?[0-9a-fA-F]{1,15}", hex_digits := raw_id.removeprefix(ITEM_ID_PREFIX)):
        return int(hex_digits, 16)
    raise DaybriefError(f"“{raw_id[:80]}” is not an item's id.")


def normalize_stream_id(raw_stream_id: str) -> str:
    """Replaces a numeric user id in `raw_stream_id` with "-". Apps send either."""
    return re.sub(r"^user/\d+/", "user/-/", raw_stream_id)


def to_epoch_microseconds(timestamp: datetime) -> int:
    return (timestamp - EPOCH) // MICROSECOND


def parse_unix_time(raw_time: str | None) -> datetime | None:
    """Parses a Unix time in seconds, milliseconds or microseconds, by its magnitude. Returns None for 0."""
    if not (match := re.fullmatch(r"([0-9]{1,17})(\.[0-9]*)?", raw_time or "0")):
        raise DaybriefError("Give a time as the seconds since 1970.")
    number = int(match[1])
    microseconds_per_unit = 10**6 if number < 10**11 else 10**3 if number < 10**14 else 1
    return EPOCH + number * microseconds_per_unit * MICROSECOND if number else None


def build_json_response(**fields: object) -> Response:
    return Response(orjson.dumps(fields), media_type="application/json")


def build_ok_response() -> Response:
    return PlainTextResponse("OK")
