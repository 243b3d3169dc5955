"""Account management through the admin pages and the command line."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from selectolax.lexbor import LexborHTMLParser

from db.connection import fetch_column, fetch_scalar, open_connection
from db.digests.mail_preferences import ALL_WEEKDAYS, load_mail_preferences, set_mail_preferences
from db.errors import DaybriefError
from db.users.accounts import find_user, find_user_by_email, list_active_admins
from db.users.api_tokens import authenticate_api_token, find_atom_feed_owner_id, insert_api_token, rotate_atom_secret
from presentation.formats.email_addresses import validate_email
from presentation.services.accounts.administration import change_account_role, disable_account
from presentation.services.accounts.one_time_links import create_password_link
from presentation.services.accounts.user_accounts import create_account
from presentation.services.actors import COMMAND_LINE
from tests.support.factories import create_test_article, create_test_feed
from tests.support.web_client import TEST_PASSWORD, extract_texts


def extract_one_time_link(response):
    return LexborHTMLParser(response.text).css_first(".secret input").attributes["value"]


def test_invited_reader_sets_password_and_is_redirected_to_first_run(client_factory, conn, user_ids):
    admin = client_factory(conn, user_ids.admin)
    link = extract_one_time_link(admin.post_form("/admin/people", email="new@example.org", role="reader"))
    assert (
        client_factory().post_form(link, email="other@example.org", password=TEST_PASSWORD).url.path
        == "/welcome/sources"
    )
    assert find_user_by_email(conn, "new@example.org").has_password
    assert "already has an account" in admin.post_form("/admin/people", email="NEW@example.org").text


@pytest.mark.parametrize(
    "raw_input", ["", "ada", "a@b@c", "Ada <a@b.org>", "a@b.org,c@d.org", "a@b.org\nBcc: c", "a..b@c"]
)
def test_invalid_email_is_rejected(raw_input):
    with pytest.raises(DaybriefError, match="not an e-mail address"):
        validate_email(raw_input)


def test_using_reset_link_revokes_sessions_and_tokens(client_factory, conn, user_ids):
    token = insert_api_token(conn, user_ids.reader, "script")
    atom_secret = rotate_atom_secret(conn, user_ids.reader)
    reader = client_factory(conn, user_ids.reader)
    link = extract_one_time_link(
        client_factory(conn, user_ids.admin).post_form(f"/admin/people/{user_ids.reader}/reset")
    )
    assert reader.get("/starred").url.path == "/starred"
    assert client_factory().post_form(link, password="quite another one").url.path == "/"
    assert reader.get("/starred").url.path == "/sign-in"
    assert authenticate_api_token(conn, token) is None
    assert find_atom_feed_owner_id(conn, atom_secret) is None


def test_disabling_permanently_revokes_sessions_links_tokens_atom_feed_and_mail(client_factory, conn, user_ids):
    admin = client_factory(conn, user_ids.admin)
    reader = client_factory(conn, user_ids.reader)
    token = insert_api_token(conn, user_ids.reader, "script")
    atom_secret = rotate_atom_secret(conn, user_ids.reader)
    set_mail_preferences(conn, user_ids.reader, True, ALL_WEEKDAYS)
    link = extract_one_time_link(admin.post_form(f"/admin/people/{user_ids.reader}/reset"))

    admin.post_form(f"/admin/people/{user_ids.reader}/disable")
    assert admin.post_form(f"/admin/people/{user_ids.reader}/reset").status_code == 400
    admin.post_form(f"/admin/people/{user_ids.reader}/enable")

    assert reader.get("/starred").url.path == "/sign-in"
    assert reader.get(link).status_code == 410
    assert authenticate_api_token(conn, token) is None
    assert find_atom_feed_owner_id(conn, atom_secret) is None
    assert not load_mail_preferences(conn, user_ids.reader).enabled
    assert reader.post_form("/sign-in", email="reader@example.org", password=TEST_PASSWORD).url.path == "/"


@pytest.mark.parametrize(
    "remove_admin",
    [disable_account, lambda conn, actor, admin_id: change_account_role(conn, actor, admin_id, "reader")],
)
def test_link_created_by_former_admin_is_revoked(client_factory, conn, user_ids, remove_admin):
    change_account_role(conn, COMMAND_LINE, user_ids.operator, "admin")
    link = extract_one_time_link(
        client_factory(conn, user_ids.operator).post_form(f"/admin/people/{user_ids.admin}/reset")
    )
    remove_admin(conn, COMMAND_LINE, user_ids.operator)
    assert client_factory().get(link).status_code == 410


def test_last_admin_cannot_be_removed(client_factory, conn, user_ids):
    admin = client_factory(conn, user_ids.admin)
    admin_path = f"/admin/people/{user_ids.admin}"
    for response in (
        admin.post_form(f"{admin_path}/role", new_role="reader"),
        admin.post_form(f"{admin_path}/disable"),
        admin.post_form("/settings/delete", email="admin@example.org", current=TEST_PASSWORD),
    ):
        assert "is the last admin" in extract_texts(response, ".alert")[0]

    admin.post_form(f"/admin/people/{user_ids.operator}/role", new_role="admin")
    assert admin.post_form(f"{admin_path}/role", new_role="reader").status_code == 200
    assert [user.id for user in list_active_admins(conn)] == [user_ids.operator]


def test_two_admins_cannot_disable_each_other_concurrently(database_url, conn, user_ids):
    change_account_role(conn, COMMAND_LINE, user_ids.operator, "admin")
    with open_connection(database_url) as other_conn, ThreadPoolExecutor() as executor:
        with conn.transaction():
            disable_account(conn, COMMAND_LINE, user_ids.operator)
            future = executor.submit(disable_account, other_conn, COMMAND_LINE, user_ids.admin)
        with pytest.raises(DaybriefError, match="last admin"):
            future.result()


def test_deleting_account_deletes_private_feeds_and_keeps_shared_feeds(client_factory, conn, user_ids, sample_news):
    private_feed_id = create_test_feed(conn, "Mine", visibility="private", owner_id=user_ids.operator)
    create_test_article(conn, private_feed_id, "For my eyes")
    create_test_feed(conn, "Ours", owner_id=user_ids.operator)
    operator = client_factory(conn, user_ids.operator)
    assert operator.post_form("/settings/delete", email="operator@example.org", current="wrong").status_code == 400
    assert operator.post_form("/settings/delete", email="", current=TEST_PASSWORD).status_code == 400

    assert (
        operator.post_form("/settings/delete", email="operator@example.org", current=TEST_PASSWORD).url.path
        == "/sign-in"
    )
    assert find_user(conn, user_ids.operator) is None
    assert fetch_column(conn, "SELECT name FROM feeds ORDER BY id") == ["Gazette", "Courier", "Ours"]
    assert not fetch_scalar(conn, "SELECT count(*) FROM articles WHERE title = 'For my eyes'")


def test_admin_can_delete_only_disabled_accounts(client_factory, conn, user_ids):
    admin = client_factory(conn, user_ids.admin)
    reader_path = f"/admin/people/{user_ids.reader}"
    assert admin.post_form(f"{reader_path}/delete").status_code == 400
    admin.post_form(f"{reader_path}/disable")
    admin.post_form(f"{reader_path}/delete")
    assert find_user(conn, user_ids.reader) is None


def test_cli_manages_accounts_and_recovers_admin(cli, client_factory, conn, user_ids):
    link = cli("users", "add", "new@example.org", "--role", "operator").stdout.strip()
    assert client_factory().post_form(link, password=TEST_PASSWORD).url.path == "/welcome/sources"
    assert "last admin" in cli("users", "role", "admin@example.org", "reader", status=1).stderr
    assert "no account for" in cli("users", "reset", "nobody@example.org", status=1).stderr
    cli("users", "disable", "reader@example.org")
    users = [json.loads(line) for line in cli("users", "list", "--json").stdout.splitlines()]
    assert [(user["role"], user["status"]) for user in users][-2:] == [("operator", "active"), ("reader", "disabled")]

    client = client_factory()
    client.post_form(cli("users", "recover", "reader@example.org").stdout.strip(), password="a fresh password")
    assert client.get("/admin/people").url.path == "/admin/people"


def test_admin_changes_email_unless_it_belongs_to_another_account(client_factory, conn, user_ids):
    admin = client_factory(conn, user_ids.admin)
    path = f"/admin/people/{user_ids.reader}/email"
    link = create_password_link(conn, find_user(conn, user_ids.reader))
    assert "belongs to another account" in admin.post_form(path, new_email="OPERATOR@example.org").text
    assert "is now Ada@example.org" in admin.post_form(path, new_email=" Ada@example.org ").text
    assert client_factory().post_form("/sign-in", email="ada@example.org", password=TEST_PASSWORD).url.path == "/"
    assert client_factory().get(link).status_code == 410


def test_cli_changes_email_and_deletes_only_disabled_accounts(cli, conn, user_ids):
    cli("users", "email", "reader@example.org", "ada@example.org")
    assert "disable it first" in cli("users", "delete", "ada@example.org", status=1).stderr
    disable_account(conn, COMMAND_LINE, user_ids.reader)
    cli("users", "delete", "ada@example.org")
    assert find_user(conn, user_ids.reader) is None


def test_invisible_characters_are_stripped_from_email_and_do_not_bypass_throttle(client_factory, conn, user_ids):
    assert create_account(conn, "\ufeff\u202aada@example.org\u202c").email == "ada@example.org"
    client = client_factory()
    for character_count in range(6):
        response = client.post_form(
            "/sign-in", email="\u200b" * character_count + "reader@example.org", password="wrong"
        )
    assert response.status_code == 429
