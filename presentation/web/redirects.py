"""Validates redirect targets that come from a request."""

import re


def sanitize_redirect_path(target: str) -> str:
    """Returns `target` if it is a local path, otherwise "/". Browsers treat `//host` and `/\\host` as other origins."""
    return target if re.fullmatch(r"/(?!/)[^\\\x00-\x20\x7f]*", target) else "/"
