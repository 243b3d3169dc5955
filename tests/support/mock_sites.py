"""Mock web sites that record their requests, each on its own loopback IP address."""

import itertools
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.message import Message
from email.utils import format_datetime
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_host_octets = itertools.cycle(range(2, 250))


@dataclass
class MockResponse:
    body: object = b""  # str, bytes, or an iterator of bytes to stream
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay_seconds: float = 0


@dataclass
class RecordedRequest:
    path: str
    headers: Message
    received_at: float
    body: bytes = b""


class MockSiteHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server.site
        request = RecordedRequest(self.path, self.headers, time.monotonic())
        request.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        site.requests.append(request)
        response = site.routes.get(self.path, site.routes.get(self.path.partition("?")[0], MockResponse(status=404)))
        response = response(request) if callable(response) else response
        response = response if isinstance(response, MockResponse) else MockResponse(response)
        body = response.body.encode() if isinstance(response.body, str) else response.body
        time.sleep(response.delay_seconds)
        framing_headers = {"Content-Length": len(body)} if isinstance(body, bytes) else {"Connection": "close"}
        self.send_response(response.status)
        for name, value in ({"Content-Type": "text/html; charset=utf-8"} | framing_headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [body] if isinstance(body, bytes) else body:
            self.wfile.write(chunk)

    def do_POST(self):
        self.do_GET()

    def handle(self):
        with suppress(OSError):  # the crawler closes the connection when it rejects a response
            super().handle()

    def log_message(self, *args):
        pass


class MockSite:
    """An HTTP server. `routes` maps a path to a body, a `MockResponse`, or a request handler that returns either.

    with MockSite() as site:
        site.publish_article("Ferry returns", "First paragraph.\\nSecond paragraph.")
        add_feed(conn, site.feed_url)
    """

    def __init__(self, name="Invented Gazette", tls=None):
        self.name, self.items, self.requests = name, [], []
        self.routes = {"/feed.xml": lambda request: build_rss_feed(*self.items, title=self.name)}
        self._server = ThreadingHTTPServer((f"127.0.0.{next(_host_octets)}", 0), MockSiteHandler)
        self._server.site = self
        if tls:
            self._server.socket = tls(self._server.server_address[0]).wrap_socket(self._server.socket, server_side=True)
        self.host, port = self._server.server_address
        self.base_url = f"{'https' if tls else 'http'}://{self.host}:{port}"
        self.feed_url = f"{self.base_url}/feed.xml"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()

    def publish_article(self, title, text, *, published=None, teaser=""):
        """Adds an article to the feed, serves its page with one paragraph per line of `text`, and returns its URL."""
        path = f"/{len(self.routes)}.html"
        self.routes[path] = build_html_page(title, text)
        self.items.insert(
            0, build_rss_item(title, self.base_url + path, published=published or datetime.now(UTC), text=teaser)
        )
        return self.base_url + path

    def list_requests(self, path):
        return [request for request in self.requests if request.path == path]


def build_html_page(title, text, head=""):
    body = "".join(f"<p>{escape(line)}</p>" for line in text.split("\n"))
    return (
        f"<!doctype html><html><head><title>{escape(title)}</title>{head}</head><body><nav><a href='/'>Home</a></nav>"
        f"<article><h1>{escape(title)}</h1>{body}</article><footer>Contact us</footer></body></html>"
    )


def build_rss_item(title="", link="", *, guid="", published=None, text="", extra_xml=""):
    date = format_datetime(published) if published else ""
    fields = {"title": title, "link": link, "guid": guid, "pubDate": date, "description": text}
    tags = "".join(f"<{tag}>{escape(value)}</{tag}>" for tag, value in fields.items() if value)
    return f"<item>{tags}{extra_xml}</item>".replace("<guid>", '<guid isPermaLink="false">')


def build_rss_feed(*items, title="Invented Gazette"):
    return f'<rss version="2.0"><channel><title>{escape(title)}</title>{"".join(items)}</channel></rss>'


def generate_article_text(topic, paragraph_count=5):
    """Returns synthetic article text about `topic`, with one paragraph per line."""
    return "\n".join(
        f"Report {paragraph_number} on the {topic} reached the town council this week, "
        "and its members talked about it at length. "
        f"They agreed that the {topic} needs more work before the winter, and asked for an estimate of the cost."
        for paragraph_number in range(1, paragraph_count + 1)
    )
