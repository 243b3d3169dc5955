"""The access level that each route declares through a dependency. A test fails for a route that has none."""

from collections.abc import Callable
from typing import Any, Literal

type AccessLevel = Literal["anyone", "token", "reader", "operator", "admin"]
ACCESS_LEVEL_BY_DEPENDENCY: dict[Callable[..., Any], AccessLevel] = {}


def declare_access[F: Callable[..., Any]](access_level: AccessLevel) -> Callable[[F], F]:
    """Registers a dependency as the one that enforces a route's `access_level`."""

    def register_dependency(dependency: F) -> F:
        ACCESS_LEVEL_BY_DEPENDENCY[dependency] = access_level
        return dependency

    return register_dependency


@declare_access("anyone")
async def allow_public_access() -> None:
    """Declares a route public without acquiring a connection: `dependencies=[Depends(allow_public_access)]`."""
