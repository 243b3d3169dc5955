"""Serves the invented outlets as real sites, so that the demo's news goes through the whole pipeline."""

import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

from jinja2 import Environment, FileSystemLoader

from daybrief.demo.picture_generator import draw_demo_picture
from db.errors import DaybriefError

DEMO_DIRECTORY = Path(__file__).parent
DEMO_NOTICE = "Invented for the Daybrief demo. None of these people, places, firms or events is real."

templates = Environment(loader=FileSystemLoader(DEMO_DIRECTORY), autoescape=True)
templates.filters["rfc822"] = format_datetime


@dataclass(frozen=True)
class DemoArticle:
    title: str
    section: str
    author: str
    published: datetime
    paragraphs: list[str]
    picture: str | None  # a key of MOTIFS

    @property
    def path(self) -> str:
        return f"/{self.section}/{'-'.join(re.findall(r'[a-z0-9]+', self.title.lower()))}"


@dataclass(frozen=True)
class DemoOutlet:
    name: str
    colour: str
    articles: list[DemoArticle]  # newest first


def iter_demo_outlets(now: datetime) -> Iterator[DemoOutlet]:
    for toml_path in sorted(DEMO_DIRECTORY.glob("articles/*.toml")):
        outlet_record = tomllib.loads(toml_path.read_text(encoding="utf-8"))
        articles = [
            DemoArticle(
                title=article["title"],
                section=article["section"],
                author=article["author"],
                published=now - timedelta(hours=article["hours_ago"]),
                paragraphs=article["text"].strip().split("\n\n"),
                picture=article.get("picture"),
            )
            for article in sorted(outlet_record["articles"], key=lambda article: article["hours_ago"])
        ]
        yield DemoOutlet(outlet_record["name"], outlet_record["colour"], articles)


def render_resource(outlet: DemoOutlet, origin: str, path: str) -> tuple[str, bytes] | None:
    """Returns the media type and body for `path` on the site of `outlet`, or None if there is no such resource."""

    def render_template(template_name: str, article: DemoArticle | None = None) -> bytes:
        return (
            templates.get_template(template_name)
            .render(outlet=outlet, origin=origin, article=article, notice=DEMO_NOTICE)
            .encode()
        )

    if path == "/feed.xml":
        return "application/rss+xml; charset=utf-8", render_template("feed.xml")
    article = next((article for article in outlet.articles if article.path == path.removesuffix(".jpg")), None)
    if article and article.picture and path.endswith(".jpg"):
        return "image/jpeg", draw_demo_picture(article.picture, seed=article.title)
    if article or path == "/":
        return "text/html; charset=utf-8", render_template("page.html", article)
    return None


class OutletHandler(BaseHTTPRequestHandler):
    def __init__(self, outlet: DemoOutlet, *args: Any) -> None:
        self.outlet = outlet
        super().__init__(*args)

    def do_GET(self) -> None:
        origin = format_loopback_origin(self.connection.getsockname()[1])
        if not (response := render_resource(self.outlet, origin, self.path)):
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        media_type, body = response
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Suppresses the access log, which would mix with Daybrief's output."""


def format_loopback_origin(port: int) -> str:
    return f"http://127.0.0.1:{port}"


@contextmanager
def serve_demo_sites() -> Iterator[list[str]]:
    """Serves each outlet from a thread on a free port, with articles dated relative to now. Yields the feed URLs."""
    with ExitStack() as stack:
        feed_urls = []
        for outlet in iter_demo_outlets(datetime.now(UTC)):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), partial(OutletHandler, outlet)))
            Thread(target=server.serve_forever, kwargs={"poll_interval": 0.2}, daemon=True).start()
            stack.callback(server.shutdown)
            feed_urls.append(f"{format_loopback_origin(server.server_port)}/feed.xml")
        yield feed_urls


@contextmanager
def serve_demo_sites_in_subprocess() -> Iterator[list[str]]:
    """Runs `serve_demo_sites` in another process, so that the caller has no server threads and can fork safely."""
    command = [sys.executable, "-P", "-m", __name__]
    # In a new session, so that Ctrl-C reaches only the caller.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            assert process.stdout
            if not (feed_urls := process.stdout.readline().split()):
                raise DaybriefError(f"The demo's sites did not start: their process exited with {process.wait()}.")
            yield feed_urls
        finally:
            process.kill()


def main() -> None:
    """Prints the feed URLs on one line, and serves until standard input closes, as it does if the parent dies."""
    with serve_demo_sites() as feed_urls:
        print(*feed_urls, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
