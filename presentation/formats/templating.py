"""The Jinja environment and filters that page and mail templates share."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from presentation.formats.digest_view import BRIEFS_TITLE
from presentation.i18n.formatting import format_local_time, format_long_date, join_sentences, pluralize


def create_template_environment(template_directory: Path) -> Environment:
    jinja_environment = Environment(
        loader=FileSystemLoader(template_directory),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja_environment.globals.update(BRIEFS_TITLE=BRIEFS_TITLE)
    jinja_environment.filters.update(
        pluralize=pluralize,
        format_long_date=format_long_date,
        join_sentences=join_sentences,
        format_local_time=format_local_time,
    )
    return jinja_environment
