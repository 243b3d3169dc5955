"""Defines the roles. It is separate from `accounts` so that `daybrief --help` need not import the database driver."""

from typing import Literal, get_args

Role = Literal["reader", "operator", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # ascending: each has the permissions of those before it
