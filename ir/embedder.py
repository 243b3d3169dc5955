"""Embeds articles with the instance's tokenizer, which is downloaded at first use."""

from functools import cache
from typing import Any

from sentencepiece import SentencePieceProcessor

from db.errors import DaybriefError
from ir.tokenizer_download import TOKENIZER_FILENAME, ensure_model_directory
from nlp.embedding import compute_embedding
from nlp.vectors import FloatArray


def embed_text(title: str, text: str = "") -> FloatArray:
    return compute_embedding(load_tokenizer(), title, text)


@cache
def load_tokenizer() -> Any:
    path = ensure_model_directory() / TOKENIZER_FILENAME
    try:
        return SentencePieceProcessor(model_file=str(path))
    except (RuntimeError, OSError) as error:
        raise DaybriefError(f"The tokenizer {path} is damaged. Delete it, or put a good copy there.") from error
