import pytest

from tests.support.analysis_harness import AnalysisHarness


@pytest.fixture
def pipeline(conn, session_factory):
    return AnalysisHarness(conn, session_factory)
