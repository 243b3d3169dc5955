"""Runs a full instance in a temporary home, with the demo outlets as its feeds."""

import os
import sys
import tempfile
import webbrowser
from pathlib import Path

from daybrief.demo.outlet_sites import DEMO_NOTICE, serve_demo_sites_in_subprocess
from daybrief.runtime.idle_wait import wait_until_idle
from daybrief.runtime.launch import launch_instance
from daybrief.terminal import stderr, stdout, strip_control_chars
from db.connection import Connection
from db.errors import DaybriefError
from db.settings import ENV_PREFIX
from db.users.accounts import User
from presentation.digest.digest_views import get_latest_digest
from presentation.formats.digest_view import DigestView
from presentation.services.accounts.one_time_links import create_sign_in_link
from presentation.services.accounts.user_accounts import create_account
from presentation.services.actors import COMMAND_LINE
from presentation.services.feeds.feed_addition import FeedEntry, add_feed
from presentation.services.reading.interests import change_category_choice

# Any other setting is meant for a real instance, which the demo must not touch.
INHERITED_SETTINGS = ("CACHE", "MODEL_FOLDER", "LOG_LEVEL", "LOG_FORMAT")
FOLLOWED_CATEGORIES = ("science", "technology")


def run_demo_instance(host: str, port: int) -> None:
    with tempfile.TemporaryDirectory(prefix="daybrief-demo-") as home_directory:
        _configure_demo_environment(Path(home_directory))
        with launch_instance(host, port, quiet=True) as supervisor, serve_demo_sites_in_subprocess() as feed_urls:
            stderr.print(f"Reading the news of {len(feed_urls)} invented outlets")
            with supervisor.instance.connect() as conn:
                for feed_url in feed_urls:
                    add_feed(conn, COMMAND_LINE, FeedEntry(feed_url))
                wait_until_idle(conn, supervisor)
                user = _create_demo_user(conn)
                wait_until_idle(conn, supervisor)
                _print_headlines(get_latest_digest(conn, user.id))
                link = create_sign_in_link(conn, user.id)
            stderr.print("\nOpen the digest with this link. Ctrl-C ends the demo and removes its data.")
            print(link, flush=True)
            if sys.stdout.isatty() and _has_desktop():
                webbrowser.open(link)
            supervisor.supervise_forever()


def _configure_demo_environment(home_directory: Path) -> None:
    for name in list(os.environ):
        if name.startswith(ENV_PREFIX) and name.removeprefix(ENV_PREFIX) not in INHERITED_SETTINGS:
            del os.environ[name]
    os.environ.update(
        DAYBRIEF_HOME=str(home_directory),
        DAYBRIEF_ALLOW_NETWORKS="127.0.0.1/32",
        DAYBRIEF_HOST_DELAY="0",
        no_proxy=",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"])),
    )


def _create_demo_user(conn: Connection) -> User:
    with conn.transaction():
        user = create_account(conn, "demo@example.org", "admin", "Demo reader")
        for category in FOLLOWED_CATEGORIES:
            change_category_choice(conn, user, category, "follow")
    return user


def _print_headlines(digest: DigestView | None) -> None:
    if not digest or not digest.stories:
        raise DaybriefError("The demo's news made no digest. Run it with DAYBRIEF_LOG_LEVEL=debug to see why.")
    stdout.print(f"\n{DEMO_NOTICE}", style="italic")
    for section in digest.sections:
        stdout.print(f"\n{section.title}", style="bold")
        for story in section.stories:
            stdout.print(strip_control_chars(f"  {story.headline}"))


def _has_desktop() -> bool:
    """Returns whether there is a graphical session. Without one, a text browser would take over the terminal."""
    return sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
