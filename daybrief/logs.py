"""Formats log records with the process role and the job label (the `item` extra), and redacts URLs."""

import logging
from datetime import UTC, datetime

import orjson

from daybrief.settings import LogSettings
from daybrief.terminal import strip_control_chars
from db.errors import redact_urls

PROJECT_PACKAGES = ("crawler", "preprocess", "ir", "presentation", "db", "daybrief")


class LogFormatter(logging.Formatter):
    def __init__(self, role: str, as_json: bool) -> None:
        super().__init__()
        self.role = role
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        timestamp = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")
        level, item = record.levelname.lower(), getattr(record, "item", None)
        message = redact_urls(super().format(record)).encode(errors="replace").decode()
        if self.as_json:
            return orjson.dumps(
                {"time": timestamp, "level": level, "tier": self.role, "item": item, "message": message}
            ).decode()
        source_label = f"{self.role} [{item}]" if item else self.role
        # Indent continuation lines, so that a feed's text cannot forge a log line.
        return f"{timestamp} {level:<7} {source_label}: {strip_control_chars(message)}".replace("\n", "\n    ")


def configure_logging(role: str, *, quiet: bool = False) -> None:
    settings = LogSettings.load()
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter(role, settings.log_format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.captureWarnings(True)  # library warnings are for developers, so they appear only at debug level
    logging.getLogger("py.warnings").setLevel(logging.WARNING if settings.log_level == "debug" else logging.ERROR)
    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)  # it logs an error for every non-article page
    level = "warning" if quiet and settings.log_level == "info" else settings.log_level
    for package in PROJECT_PACKAGES:
        logging.getLogger(package).setLevel(level.upper())
