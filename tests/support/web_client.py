"""An HTTP client that acts as a browser without JavaScript, for tests of the web app."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from fastapi.testclient import TestClient
from selectolax.lexbor import LexborHTMLParser

from presentation.app import create_app
from presentation.services.accounts.one_time_links import create_sign_in_link

TEST_ORIGIN = "http://127.0.0.1:8000"
TEST_PASSWORD = "several plain words"
SCRIPT_REQUEST_HEADERS = {"X-Daybrief-Script": "1"}


class WebClient(TestClient):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._csrf_tokens = {}

    def get_page(self, path, **options):
        response = self.get(path, **options)
        assert response.status_code == 200, response.text
        return LexborHTMLParser(response.text)

    @property
    def csrf_token(self):
        """This client's CSRF token, fetched again whenever its session cookies change."""
        if self._get_session_cookies() not in self._csrf_tokens:
            token = self.get_page("/sign-in?to=/starred").css_first("input[name=csrf]").attributes["value"]
            self._csrf_tokens[self._get_session_cookies()] = token
        return self._csrf_tokens[self._get_session_cookies()]

    def _get_session_cookies(self):
        return tuple(cookie.value for cookie in self.cookies.jar if not cookie.name.endswith(("notice", "link")))

    def post_form(self, path, *, files=None, headers=None, follow_redirects=True, **fields):
        """Posts `fields` to `path` with this client's CSRF token."""
        data = {"csrf": self.csrf_token, **fields}
        return self.post(path, data=data, files=files, headers=headers, follow_redirects=follow_redirects)

    def submit_form(self, form, action_url=None, /, **changes):
        """Submits the parsed `form` as a browser would. `changes` override its fields; None unchecks a checkbox."""
        fields = {}
        for control in form.css("input[name], select[name], textarea[name]"):
            attributes = control.attributes
            if control.tag == "select":
                value = (control.css_first("[selected]") or control.css_first("option")).attributes["value"]
            else:
                value = control.text() if control.tag == "textarea" else attributes.get("value")
            if attributes.get("type") != "file" and (attributes.get("type") != "checkbox" or "checked" in attributes):
                fields.setdefault(attributes["name"], []).append(value or "")
        data = {name: value for name, value in (fields | changes).items() if value is not None}
        return self.post(action_url or form.attributes["action"], data=data)


def extract_texts(page, selector):
    """Returns the whitespace-normalized text of each element that matches `selector` in a parsed page or a response."""
    page = page if isinstance(page, LexborHTMLParser) else LexborHTMLParser(page.text)
    return [" ".join(node.text().split()) for node in page.css(selector)]


@contextmanager
def open_client_factory(database_url):
    """Yields a function that creates a `WebClient`. Given `conn` and `user_id`, it signs the client in."""
    with WebClient(create_app(database_url), base_url=TEST_ORIGIN) as root_client:

        def create_client(conn=None, user_id=None, **options):
            client = WebClient(root_client.app, **{"base_url": TEST_ORIGIN} | options)
            client.portal = root_client.portal  # all clients share one event loop, as under a real server
            if user_id:
                client.post_form(create_sign_in_link(conn, user_id), follow_redirects=False)
            return client

        yield create_client


@contextmanager
def run_uvicorn_server(database_url, monkeypatch):
    """Serves the web app with uvicorn on a free port and yields its origin."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        monkeypatch.setenv("DAYBRIEF_PUBLIC_URL", origin)
        server = uvicorn.Server(uvicorn.Config(create_app(database_url), proxy_headers=False, log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield origin
        finally:
            server.should_exit = True
            thread.join()
