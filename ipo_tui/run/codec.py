"""Stored values to and from JSON, and callers' values to the types that are stored."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args

import msgspec

from ipo_tui.errors import UserError
from ipo_tui.run.records import Event
from ipo_tui.stored import stored_name

VERSION = 1  # of every kind's payload

T = TypeVar("T")

_EVENTS: dict[str, type[Event]] = {stored_name(cls): cls for cls in get_args(Event)}


def encode(value: object) -> tuple[str, str]:
    """The kind and the payload of an event or an operation."""
    try:
        return stored_name(type(value)), msgspec.json.encode(value).decode()
    except UnicodeEncodeError as error:  # a path from a system with another encoding
        raise UserError(f"{error.object!a} is not UTF-8; rename it.") from error


def decode_event(kind: str, payload: str | bytes, version: int = VERSION) -> Event:
    """Raises `msgspec.DecodeError` for a payload that does not fit its kind."""
    if version > VERSION or kind not in _EVENTS:
        raise UserError(f"A newer ipo-tui wrote this run ({kind!r}, version {version}); upgrade to open it.")
    return msgspec.json.decode(payload, type=_EVENTS[kind])


def converted(value: object, shape: type[T], what: str) -> T:
    """Converts paths, numpy's values and any iterable to `shape`. `what` names the value in a refusal."""
    try:
        builtin = msgspec.to_builtins(value, builtin_types=(bytes,), enc_hook=_builtin)
        return msgspec.convert(builtin, shape, builtin_types=(bytes,))
    except (msgspec.ValidationError, TypeError) as error:
        raise UserError(f"{what}: {str(error).replace('`$.', '`')}.") from None


def is_sequence(value: object) -> bool:
    """Whether a value holds several. A table does not count, since it would give its columns' names."""
    single = isinstance(value, str | bytes | bytearray | Mapping) or hasattr(value, "columns")
    return isinstance(value, Iterable) and not single and getattr(value, "ndim", 1) > 0


def _builtin(value: Any) -> object:
    if is_sequence(value):
        return list(value)
    if hasattr(value, "item"):  # a scalar of numpy or torch
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str):
        return str(value)
    raise TypeError(f"A {type(value).__name__} cannot be used here")
