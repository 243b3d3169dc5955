"""Form parameter types, error redisplay and other helpers for page routes."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated

from fastapi import Form, Response

from db.errors import DaybriefError
from presentation.http.errors import get_error_status
from presentation.web.request_context import RequestContext

_NAME_SUFFIX_PATTERN = r"(?:Inc|Corp|Co|Ltd|LLC|LLP|L\.?P|PLC|GmbH|S\.?A|N\.?V|Jr|Sr|II|III)\.?(?=\s*(?:[,;\r\n]|$))"
_LIST_ITEM_PATTERN = re.compile(
    rf"""(?:["“„«][^"“”»\r\n]*["“”»]|,\s*(?i:{_NAME_SUFFIX_PATTERN})|(?<=\d),(?=\d{{3}}\b)|[^,;\r\n،，、])+"""
)

FormText = Annotated[str, Form()]
FormInt = Annotated[int, Form()]
FormBool = Annotated[bool, Form()]
FormIntList = Annotated[list[int], Form(default_factory=list)]
FormTextList = Annotated[list[str], Form(default_factory=list)]


def show_errors_on[**P](
    page_route: Callable[..., Response],
) -> Callable[[Callable[P, Response]], Callable[P, Response]]:
    """Makes a POST route handle `DaybriefError` by rendering `page_route` with the error and the submitted values.

    `page_route` receives those arguments of the POST route that match its parameter names.
    """
    page_parameters = inspect.signature(page_route).parameters

    def wrap_route(route: Callable[P, Response]) -> Callable[P, Response]:
        @wraps(route)
        def call_route(*args: P.args, **kwargs: P.kwargs) -> Response:
            context = kwargs["context"]
            assert isinstance(context, RequestContext)
            path_params = {
                name: value for name, value in context.request.path_params.items() if name in page_parameters
            }
            context.path = context.request.app.url_path_for(page_route.__name__, **path_params)
            try:
                return route(*args, **kwargs)
            except DaybriefError as error:
                context.error = str(error)
                response = page_route(**{name: value for name, value in kwargs.items() if name in page_parameters})
                response.status_code = get_error_status(error)
                return response

        return call_route

    return wrap_route


def parse_phrase_list(raw_input: str) -> list[str]:
    """Splits `raw_input` at commas, semicolons and newlines, except in quotes, in "1,000" and before ", Inc."."""
    return [phrase for raw_phrase in _LIST_ITEM_PATTERN.findall(raw_input) if (phrase := raw_phrase.strip())]


def build_download_response(content: bytes | str, filename: str, media_type: str) -> Response:
    return Response(
        content, media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{filename}"'}
    )
