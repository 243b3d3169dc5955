import pytest

import crawler.tier
import presentation.tier
from tests.support.mail_server import MailServer
from tests.support.mock_sites import MockSite
from tests.support.web_client import open_client_factory


@pytest.fixture
def client_factory(database_url):
    with open_client_factory(database_url) as create_client:
        yield create_client


@pytest.fixture
def mail_server(monkeypatch):
    """A `MailServer` that the Daybrief settings point to. Tests start it with `serve()`."""
    server = MailServer()
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return server


@pytest.fixture
def webhook_site(monkeypatch):
    """A `MockSite` that accepts webhook requests at /hook."""
    monkeypatch.setenv("DAYBRIEF_ALLOW_NETWORKS", "127.0.0.0/8")
    with MockSite() as site:
        site.routes["/hook"] = ""
        yield site


@pytest.fixture
def delivery_runner(conn, session_factory):
    """Returns a function that runs the presentation and crawler jobs that are due now or within a minute."""

    def run_deliveries():
        conn.execute("UPDATE jobs SET not_before = now() WHERE not_before < now() + interval '59 seconds'")
        presentation.tier.run_jobs(session_factory("presentation"))
        crawler.tier.run_jobs(session_factory("crawler"))
        assert conn.execute("SELECT job_type, error FROM jobs WHERE error IS NOT NULL").fetchall() == []

    return run_deliveries
