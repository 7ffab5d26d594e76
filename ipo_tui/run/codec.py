"""Events and commands to and from JSON, by the name of their kind."""

from typing import Any, Generic, TypeVar, get_args

import msgspec

from ipo_tui.errors import UserError
from ipo_tui.run.commands import Command, Query
from ipo_tui.run.records import Event
from ipo_tui.stored import stored_name

VERSION = 1  # of every kind's payload

T = TypeVar("T")


class Codec(Generic[T]):
    def __init__(self, union: Any) -> None:
        self._kinds = {cls: stored_name(cls) for cls in get_args(union)}
        self._classes: dict[str, type[T]] = {kind: cls for cls, kind in self._kinds.items()}

    def encode(self, value: T) -> tuple[str, str]:
        try:
            return self._kinds[type(value)], msgspec.json.encode(value).decode()
        except UnicodeEncodeError as error:  # a path from a system with another encoding
            raise UserError(f"{error.object!a} is not UTF-8; rename it.") from error

    def decode(self, kind: str, payload: str | bytes, version: int = VERSION) -> T:
        """Raises `msgspec.DecodeError` for a payload that does not fit its kind."""
        if version > VERSION or kind not in self._classes:
            raise UserError(
                f"A newer ipo-tui wrote this run ({kind!r}, version {version}); upgrade to open it."
            )
        return msgspec.json.decode(payload, type=self._classes[kind])


EVENTS: Codec[Event] = Codec(Event)
COMMANDS: Codec[Command] = Codec(Command)
QUERIES: Codec[Query] = Codec(Query)
