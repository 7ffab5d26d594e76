"""The names under which values are stored, so that renaming a class changes no user's file."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")

_NAMES: dict[type, str] = {}
_IDENTIFYING: dict[type, tuple[str, ...]] = {}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def stored(name: str, identified_by: tuple[str, ...] = ()) -> Callable[[type[T]], type[T]]:
    """A decorator that makes a frozen dataclass whose values runs store under `name`.

    The names of the fields are stored too. `identified_by` lists the fields that `identity` and `digest`
    read, by default all.
    """

    def declare(cls: Any) -> Any:
        cls = dataclass(frozen=True)(cls)
        _NAMES[cls], _IDENTIFYING[cls] = name, identified_by or tuple(each.name for each in fields(cls))
        return cls

    return declare


def stored_name(cls: type) -> str:
    return _NAMES[cls]


def identity(value: object) -> str:
    """A text that identifies the value, the same in every release. A list may hold only built-in types."""
    if isinstance(value, tuple):
        comma = "," if len(value) == 1 else ""
        return f"({', '.join(map(identity, value))}{comma})"
    if names := _IDENTIFYING.get(type(value)):
        parts = (f"{name}={identity(getattr(value, name))}" for name in names)
        return f"{_NAMES[type(value)]}({', '.join(parts)})"
    return repr(value)


def digest(*values: object) -> str:
    """A short hash of the values' identities."""
    return hashlib.sha256("".join(map(identity, values)).encode()).hexdigest()[:16]
