"""The Jinja environment for pages, with its filters, tests and globals."""

import re
import zlib
from calendar import Calendar
from collections.abc import Iterable
from datetime import date, datetime
from functools import cache
from pathlib import Path
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from jinja2 import pass_context
from jinja2.runtime import Context

from presentation.formats.links import sanitize_web_url
from presentation.formats.templating import create_template_environment
from presentation.i18n.feed_health import describe_feed_health, get_feed_state
from presentation.i18n.formatting import (
    estimate_reading_minutes,
    format_duration,
    format_heading,
    format_media_duration,
    format_relative_time,
)
from presentation.i18n.languages import build_language_attributes, get_language_name
from presentation.i18n.messages import render_message
from presentation.services.articles.article_html import build_picture_url
from presentation.services.feeds.feed_queries import (
    Feed,
    FeedOption,
    extract_host,
    has_possible_secret,
    mask_url_credentials,
)
from presentation.web.feed_audience import describe_audience

STATIC_DIRECTORY = Path(__file__).parent / "static"


@cache
def build_static_url(name: str) -> str:
    """Returns the URL of the static file `name`. It includes a checksum, so browsers may cache it indefinitely."""
    return f"/static/{name}?v={zlib.crc32((STATIC_DIRECTORY / name).read_bytes()):x}"


def format_hour(hour: int) -> str:
    return f"{hour:02}:00"


def format_time_of_day(timestamp: datetime, zone: str) -> str:
    return f"{timestamp.astimezone(ZoneInfo(zone)):%H:%M}"


def format_auto_send_delay(minutes: int) -> str:
    return f"By itself, after {format_duration(60 * minutes)}"


def format_host(url: str | None) -> str:
    return extract_host(url or "").removeprefix("www.")


def iter_calendar_days(month: date) -> Iterable[date]:
    """Yields the days of `month`, padded to whole weeks with days of the adjacent months."""
    return Calendar().itermonthdates(month.year, month.month)


def attach_labels(values: Iterable[object], labels: Iterable[str]) -> list[tuple[object, str]]:
    return list(zip(values, labels, strict=True))


def format_phrase_list(phrases: Iterable[str]) -> str:
    """Joins `phrases` in the format that `parse_phrase_list` parses."""
    return ", ".join(f'"{phrase}"' if re.search("[,;،，、]", phrase) else phrase for phrase in phrases)


def format_publish_rate(items_per_day: float | None) -> str:
    """Formats `items_per_day` as a rate per day, week or month, as in "3 a week"."""
    for period, day_count in (("day", 1), ("week", 7), ("month", 30)):
        if (item_count := (items_per_day or 0) * day_count) >= 0.95:
            return f"{round(item_count):,} a {period}"
    return "" if items_per_day is None else "rarely"


def format_feed_label(feed: Feed | FeedOption) -> str:
    """Returns the feed's name with its folder, since one outlet's feeds often share a name."""
    return f"{feed.name} ({feed.folder})" if feed.folder else feed.name


@pass_context
def get_category_display_name(template_context: Context, name: str) -> str:
    """Returns the category `name` as it was spelt when it was added."""
    display_name: str = template_context["context"].category_display_names.get(name, name)
    return display_name


@pass_context
def format_category_heading(template_context: Context, name: str) -> str:
    return format_heading(get_category_display_name(template_context, name))


def is_drop_cap_suitable(text: str) -> bool:
    """Returns whether `text` suits a drop cap. A dateline, a quotation, a number or a caseless script does not."""
    return text[:1].isupper() and (text[1:2].islower() or text[1:2] == " ")


def build_url(path: str, /, **query: object) -> str:
    """Returns `path` with a query string of the truthy values in `query`."""
    non_empty_params = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(non_empty_params, doseq=True)}" if non_empty_params else path


page_templates = create_template_environment(Path(__file__).parent / "templates")
page_templates.globals.update(build_url=build_url)
page_templates.tests.update(suitable_for_drop_cap=is_drop_cap_suitable, possibly_secret=has_possible_secret)
page_templates.filters.update(
    format_relative_time=format_relative_time,
    format_duration=format_duration,
    estimate_reading_minutes=estimate_reading_minutes,
    format_media_duration=format_media_duration,
    build_picture_url=build_picture_url,
    format_host=format_host,
    format_phrase_list=format_phrase_list,
    format_publish_rate=format_publish_rate,
    format_hour=format_hour,
    render_message=render_message,
    format_time_of_day=format_time_of_day,
    format_auto_send_delay=format_auto_send_delay,
    attach_labels=attach_labels,
    iter_calendar_days=iter_calendar_days,
    build_static_url=build_static_url,
    mask_url_credentials=mask_url_credentials,
    describe_audience=describe_audience,
    get_feed_state=get_feed_state,
    describe_feed_health=describe_feed_health,
    get_category_display_name=get_category_display_name,
    format_category_heading=format_category_heading,
    sanitize_web_url=sanitize_web_url,
    get_language_name=get_language_name,
    build_language_attributes=build_language_attributes,
)
