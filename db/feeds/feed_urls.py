"""Parses feed URLs and detects the possible secrets in them."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit, urlunsplit

DEFAULT_PORTS = {"http": 80, "https": 443}
MIN_SECRET_LENGTH = 8
MIN_NAMED_SECRET_LENGTH = 6  # for the value of a parameter with a name such as `token` or `key`

_SECRET_PARAMETER_PATTERN = re.compile(r"[^=&]*(?:token|key|auth|secret|pass|sig)[^=&]*=([^&]+)", re.IGNORECASE)
_PUBLIC_PARAMETER_PATTERN = re.compile(r"(?:channel|playlist)_id=[^&]*")
_ALPHANUMERIC_RUN_PATTERN = re.compile(rf"[A-Za-z0-9]{{{MIN_SECRET_LENGTH},}}")
_WORD_PATTERN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


@dataclass(frozen=True, slots=True)
class FeedUrl:
    url: str
    host: str
    is_scheme_inferred: bool


def extract_host(url: str) -> str:
    return urlsplit(url).hostname or ""


def has_url_credentials(url: str) -> bool:
    return "@" in urlsplit(url).netloc


def extract_possible_secrets(url: str) -> set[str]:
    """Extracts the substrings of `url` that look like secrets: its password, and tokens that are not ordinary words."""
    url_parts = urlsplit(url)
    alphanumeric_runs = _ALPHANUMERIC_RUN_PATTERN.findall(
        unquote(f"{url_parts.username or ''} {url_parts.path} {_PUBLIC_PARAMETER_PATTERN.sub('', url_parts.query)}")
    )
    parameter_values = [
        value for value in _SECRET_PARAMETER_PATTERN.findall(url_parts.query) if len(value) >= MIN_NAMED_SECRET_LENGTH
    ]
    secrets = {
        text
        for text in alphanumeric_runs + parameter_values
        if not all(map(_is_word_like, re.findall("[A-Za-z0-9]+", text)))
    }
    secrets |= {value for value in parameter_values if re.search(r"[A-Za-z]{16}|\d", value)}
    return secrets | ({f":{url_parts.password}@"} if url_parts.password else set())


def _is_word_like(text: str) -> bool:
    """Returns whether alphanumeric `text` looks like a name, such as "TechCrunch", "BBCWorld" or "election2024"."""
    words = _WORD_PATTERN.findall(text)
    numbers, alphabetic_words = [word for word in words if word.isdigit()], [word for word in words if word.isalpha()]
    if len(numbers) > 1 or any(len(number) > 4 for number in numbers):
        return len(text) < MIN_NAMED_SECRET_LENGTH
    return (len(alphabetic_words) < 3 or len(text) / len(words) >= 3.5) and all(
        map(_is_pronounceable, alphabetic_words)
    )


def _is_pronounceable(word: str) -> bool:
    vowel_count = len(re.findall("[aeiouy]", word := word.lower()))
    rare_letter_count = len(re.findall("[jqx]", word))
    return len(word) < 7 or (
        len(word) < 25
        and 5 * vowel_count >= len(word)
        and rare_letter_count < 2
        and not re.search("[^aeiouy]{6}", word)
    )


def has_possible_secret(url: str, is_declared_public: bool = False) -> bool:
    """Returns whether `url` must be hidden from other operators.

    Even an ordinary word counts if it is the value of a parameter such as `key`.
    """
    is_suspect = bool(extract_possible_secrets(url) or _SECRET_PARAMETER_PATTERN.search(urlsplit(url).query))
    return has_url_credentials(url) or (is_suspect and not is_declared_public)


def mask_url_credentials(url: str) -> str:
    """Masks the user name and password. Safe for the command line, but not for readers or logs: tokens stay visible."""
    url_parts = urlsplit(url)
    return (
        url.replace(url_parts.netloc, f"***@{url_parts.netloc.rpartition('@')[2]}", 1)
        if has_url_credentials(url)
        else url
    )


def redact_url(url: str) -> str:
    """Masks the credentials, every query value and each path segment with a possible secret. Safe for admins."""
    url_parts = urlsplit(mask_url_credentials(url))
    segments = ("***" if extract_possible_secrets(f"//host/{text}") else text for text in url_parts.path.split("/"))
    parameters = (f"{text.partition('=')[0]}=***" if "=" in text else "***" for text in url_parts.query.split("&"))
    query = "&".join("***" if extract_possible_secrets(f"//host/{text}") else text for text in parameters)
    return urlunsplit((url_parts.scheme, url_parts.netloc, "/".join(segments), url_parts.query and query, ""))
