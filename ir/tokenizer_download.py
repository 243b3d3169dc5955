"""Locates the embedding's tokenizer, and downloads it to a cache directory that all instances share."""

import fcntl
import hashlib
import os
import sys
from pathlib import Path

from db.errors import DaybriefError
from db.settings import DirectorySettings
from ir.settings import IrSettings

MODEL_REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MODEL_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
TOKENIZER_FILENAME = "sentencepiece.bpe.model"
TOKENIZER_SHA256 = "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865"
MAX_TOKENIZER_BYTES = 6_000_000


def ensure_model_directory() -> Path:
    """Returns the directory that contains the tokenizer. It uses the network only if the file is not cached."""
    if directory := IrSettings.load().model_folder:
        directory = directory.expanduser()
        if not _has_tokenizer(directory):
            raise DaybriefError(
                f"DAYBRIEF_MODEL_FOLDER is {directory}, which has no readable {TOKENIZER_FILENAME}. "
                f"Copy that file of {MODEL_REPOSITORY} there, or unset it to have the file downloaded."
            )
        return directory
    directory = DirectorySettings.load().cache / f"{MODEL_REPOSITORY.partition('/')[2]}-{MODEL_REVISION[:7]}"
    if not _has_tokenizer(directory):
        previous_umask = os.umask(0o022)  # every system account must be able to read the cache
        try:
            directory.mkdir(parents=True, exist_ok=True)
            with (directory / "lock").open("w") as lock_file:
                fcntl.flock(lock_file, fcntl.LOCK_EX)
                if not _has_tokenizer(directory):
                    _download_tokenizer(directory / TOKENIZER_FILENAME)
        except OSError as error:
            raise DaybriefError(
                f"Cannot write to {directory}: {error.strerror}. Set DAYBRIEF_CACHE to a folder of your own."
            ) from error
        finally:
            os.umask(previous_umask)
    return directory


def _has_tokenizer(directory: Path) -> bool:
    return os.access(directory / TOKENIZER_FILENAME, os.R_OK)


def _download_tokenizer(target_path: Path) -> None:
    import httpx
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    def build_error(cause: object) -> DaybriefError:
        return DaybriefError(
            f"Could not download {TOKENIZER_FILENAME} of {MODEL_REPOSITORY}: {cause}. Check the network and try again, "
            "or set HF_ENDPOINT to a mirror, or DAYBRIEF_MODEL_FOLDER to a folder with a copy."
        )

    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    url = f"{endpoint}/{MODEL_REPOSITORY}/resolve/{MODEL_REVISION}/{TOKENIZER_FILENAME}"
    partial_path, checksum = target_path.with_suffix(".partial"), hashlib.sha256()
    columns = "Downloading the tokenizer (once)", BarColumn(), DownloadColumn()
    progress = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    try:
        with (
            progress,
            partial_path.open("wb") as file,
            httpx.stream("GET", url, follow_redirects=True, timeout=60) as response,
        ):
            if not response.is_success:
                raise build_error(f"the server answered {response.status_code}")
            task = progress.add_task(TOKENIZER_FILENAME, total=int(response.headers.get("content-length", 0)) or None)
            for chunk in response.iter_bytes():
                checksum.update(chunk)
                progress.advance(task, file.write(chunk))
                if file.tell() > MAX_TOKENIZER_BYTES:
                    break
            file.flush()
            os.fsync(file.fileno())
        if checksum.hexdigest() != TOKENIZER_SHA256:
            raise build_error("what arrived has the wrong checksum")
        partial_path.replace(target_path)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise build_error(str(error).rstrip(".") or type(error).__name__) from error
    finally:
        partial_path.unlink(missing_ok=True)
