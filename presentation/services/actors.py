"""Who calls a service: a signed-in user, or the command line."""

from db.users.accounts import User
from db.users.roles import Role
from presentation.services.errors import PermissionDeniedError

__all__ = ["COMMAND_LINE", "Actor", "CommandLine", "User", "require_role"]


class CommandLine:
    """Whoever runs `daybrief` commands. They can reach the database directly, so they have every permission."""

    id = None

    def has_min_role(self, role: Role) -> bool:
        return True


COMMAND_LINE = CommandLine()

type Actor = User | CommandLine


def require_role(actor: Actor, role: Role) -> None:
    if not actor.has_min_role(role):
        raise PermissionDeniedError(f"This is for {role}s. An admin can change your role.")
