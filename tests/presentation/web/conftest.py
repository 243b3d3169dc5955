from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from db.users.accounts import set_password_hash
from presentation.services.accounts.passwords import hash_password
from presentation.services.accounts.user_accounts import create_account
from tests.support.factories import create_test_article, create_test_digest, create_test_feed, get_article_story_id
from tests.support.web_client import TEST_PASSWORD


@pytest.fixture(scope="session")
def password_hash():
    return hash_password(TEST_PASSWORD)


@pytest.fixture
def user_ids(conn, password_hash):
    """One user id per role. Each user's email is <role>@example.org."""
    ids_by_role = {
        role: create_account(conn, f"{role}@example.org", role).id for role in ("reader", "operator", "admin")
    }
    for user_id in ids_by_role.values():
        set_password_hash(conn, user_id, password_hash)
    return SimpleNamespace(**ids_by_role)


@pytest.fixture
def reader_client(client_factory, conn, user_ids):
    return client_factory(conn, user_ids.reader)


@pytest.fixture
def sample_news(conn, user_ids):
    """The ids of two feeds, four articles in three stories, and one digest of them per role."""
    gazette_id, courier_id = (
        create_test_feed(conn, name, polled_at=datetime.now(UTC)) for name in ("Gazette", "Courier")
    )
    text = "The ferry sailed again on Monday. Islanders cheered.\nRepairs took a year. Fares stay as they were."
    ferry_id = create_test_article(
        conn, gazette_id, "Ferry returns", text, image_url="https://gazette.invalid/ferry.jpg"
    )
    story_id = get_article_story_id(conn, ferry_id)
    second_ferry_id = create_test_article(conn, courier_id, "Island link restored", story=story_id)
    sports_id = create_test_article(conn, courier_id, "Rovers win the cup", category="sports")
    comet_id = create_test_article(conn, gazette_id, "Comet passes close", category="science")
    digest_ids = {
        role: create_test_digest(conn, user_id, [ferry_id, second_ferry_id, sports_id, comet_id])
        for role, user_id in vars(user_ids).items()
    }
    return SimpleNamespace(
        gazette_id=gazette_id,
        courier_id=courier_id,
        ferry_id=ferry_id,
        second_ferry_id=second_ferry_id,
        sports_id=sports_id,
        comet_id=comet_id,
        story_id=story_id,
        digest_ids=digest_ids,
    )
