import json

from db.connection import fetch_scalar
from tests.support.briefing_factories import create_test_watch
from tests.support.factories import create_test_article, create_test_feed, create_test_user

TITLE = "[bold]Rates[/bold] <b>cut</b> \x1b[2J*now*"


def test_preview_prints_json_text_and_markdown_without_storing(conn, cli):
    create_test_watch(conn, create_test_user(conn, "ada@example.org"), name="Acme")
    url = "https://daily.invalid/a_(b)"
    create_test_article(
        conn, create_test_feed(conn, "The Daily"), TITLE, "1. Rates fell. Acme rose.", category="business", url=url
    )

    [story] = map(json.loads, cli("digest", "Ada@example.org", "--json").stdout.splitlines())
    assert (story["title"], story["category"], story["articles"][0]["url"]) == (TITLE, "business", url)
    assert story["summary"] == ["1.", "Rates fell.", "Acme rose."]

    text = cli("digest", "ada@example.org").stdout
    assert "[bold]Rates[/bold]" in text
    assert "WATCHING ACME" in text
    assert url in text
    assert "\x1b" not in text

    markdown = cli("digest", "ada@example.org", "--markdown").stdout
    assert r"### [\[bold\]Rates\[/bold\] \<b\>cut\</b\> \[2J\*now\*](https://daily.invalid/a_%28b%29)" in markdown
    assert "\n1\\. Rates fell." in markdown
    assert fetch_scalar(conn, "SELECT count(*) FROM digests") == 0


def test_unknown_email_is_named_in_the_error(cli):
    assert "nobody@example.org" in cli("digest", "nobody@example.org", status=1).stderr
