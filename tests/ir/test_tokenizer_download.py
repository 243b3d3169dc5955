import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from db.errors import DaybriefError
from ir.embedder import load_tokenizer
from ir.tokenizer_download import MODEL_REPOSITORY, MODEL_REVISION, TOKENIZER_FILENAME, ensure_model_directory
from tests.support.mock_sites import MockSite

TOKENIZER_URL_PATH = f"/{MODEL_REPOSITORY}/resolve/{MODEL_REVISION}/{TOKENIZER_FILENAME}"


@pytest.fixture
def mirror_site(tmp_path, monkeypatch):
    """A mock mirror that serves the tokenizer, with DAYBRIEF_CACHE set to an empty directory."""
    directory = ensure_model_directory()
    with MockSite() as site:
        site.routes[TOKENIZER_URL_PATH] = (directory / TOKENIZER_FILENAME).read_bytes()
        monkeypatch.delenv("DAYBRIEF_MODEL_FOLDER", raising=False)
        monkeypatch.setenv("DAYBRIEF_CACHE", str(tmp_path))
        monkeypatch.setenv("HF_ENDPOINT", f"{site.base_url}/")
        yield site


def test_tokenizer_is_downloaded_once_and_world_readable(mirror_site):
    umask = os.umask(0o077)
    try:
        with ThreadPoolExecutor(2) as pool:
            (directory,) = {future.result() for future in [pool.submit(ensure_model_directory) for _ in range(2)]}
    finally:
        os.umask(umask)
    assert ensure_model_directory() == directory
    assert len(mirror_site.list_requests(TOKENIZER_URL_PATH)) == 1
    assert all(path.stat().st_mode & 0o004 for path in [directory, *directory.rglob("*")])


def test_failed_download_raises_and_leaves_no_file(mirror_site, tmp_path):
    mirror_site.routes[TOKENIZER_URL_PATH] = b"Please sign in"
    with pytest.raises(DaybriefError, match=r"wrong checksum.*HF_ENDPOINT"):
        ensure_model_directory()
    del mirror_site.routes[TOKENIZER_URL_PATH]
    with pytest.raises(DaybriefError, match="answered 404"):
        ensure_model_directory()
    assert not list(tmp_path.rglob("sentencepiece*"))


def test_configured_directory_must_contain_valid_tokenizer(mirror_site, tmp_path, monkeypatch):
    monkeypatch.setenv("DAYBRIEF_MODEL_FOLDER", str(tmp_path))
    with pytest.raises(DaybriefError, match=r"no readable sentencepiece\.bpe\.model"):
        ensure_model_directory()
    (tmp_path / TOKENIZER_FILENAME).write_text("cut short")
    with pytest.raises(DaybriefError, match="damaged"):
        load_tokenizer.__wrapped__()
    assert not mirror_site.list_requests(TOKENIZER_URL_PATH)
