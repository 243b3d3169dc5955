import pytest

from tests.support.digest_harness import DigestHarness


@pytest.fixture
def digest_harness(conn, session_factory):
    return DigestHarness(conn, session_factory)
