"""The state of a posted form: its values, its validation error and its changed fields."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import orjson
from starlette.datastructures import FormData


class FormStateMixin:
    """The posted form, its validation error, and its initial values."""

    def __init__(self, form: FormData) -> None:
        self.form = form
        self.error = ""
        self.should_keep_input = False  # redisplay the submitted values although there is no error

    def get_submitted_value(self, field_name: str, default: object = "") -> object:
        """Returns the submitted value of `field_name` if the form is redisplayed, otherwise `default`."""
        return self.form.get(field_name, default) if self.is_form_redisplayed else default

    @property
    def is_form_redisplayed(self) -> bool:
        return bool(self.error) or self.should_keep_input

    def set_form_value(self, field_name: str, value: str) -> None:
        self.form = FormData([*self.form.multi_items(), (field_name, value)])

    @cached_property
    def initial_form_values(self) -> dict[str, Any]:
        """The field values that the form was rendered with, from its hidden `as_shown` field."""
        with suppress(ValueError, TypeError):
            return dict(orjson.loads(str(self.form.get("as_shown"))))
        return {}

    def select_changed_fields(self, **submitted_values: Any) -> dict[str, Any]:
        """Returns the `submitted_values` that differ from the initial ones, so a stale form reverts no newer edit."""

        def normalize_value(value: object) -> object:
            return set(map(str, value)) if isinstance(value, list) else value

        return {
            name: value
            for name, value in submitted_values.items()
            if normalize_value(value) != normalize_value(self.initial_form_values.get(name))
        }
