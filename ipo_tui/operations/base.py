"""The kinds of operation. An operation is a `@stored` subclass of one of them, with one `run` method.

`Run.do(operation)` calls that method, in the run's worker or in the caller's process, and returns its result.
An operation's fields and its result must therefore be types that msgspec can write as JSON.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any, Generic, TypeVar, cast, get_args, get_origin

import msgspec

from ipo_tui.errors import UserError
from ipo_tui.operations.context import Changed, Context
from ipo_tui.run.records import Finding
from ipo_tui.stored import stored_name

R = TypeVar("R", covariant=True)
F = TypeVar("F", bound=Finding, covariant=True)


class Priority(Enum):
    """Which of the worker's threads runs an operation. Each pauses while an earlier one has work."""

    AT_ONCE = auto()  # ahead of all that waits; such an operation may not use a model
    INTERACTIVE = auto()
    ANALYSIS = auto()
    TEST = auto()


class Operation(Generic[R]):
    """`R` is the type of the result."""

    @property
    def priority(self) -> Priority:
        return Priority.INTERACTIVE

    def run(self, context: Context) -> "R | Operation[R]":
        """Returns the result, or another operation to carry out in this one's place.

        Raises `UserError` to refuse.
        """
        raise NotImplementedError

    def result_from(self, value: object) -> R:
        """Converts a result that the worker stored as plain values back to `R`."""
        [shape] = get_args(cast(Any, self).__orig_bases__[0])
        if get_origin(shape) is Iterable:
            shape = list.__class_getitem__(get_args(shape))
        return cast(R, msgspec.convert(value, shape))


class Change(Operation[Changed]):
    """Changes the run. Its records and the refit that they cause are committed together, or not at all."""


class Analysis(Operation[F]):
    """Measures something, after any refit that is due. Its result is recorded, so replay shows it."""

    @property
    def priority(self) -> Priority:
        return Priority.ANALYSIS


class Preview(Operation[R]):
    """Answers a question, and the answer is not recorded. A screen's newer one replaces its older one."""


class Output(Operation[R]):
    """Uses the run's result, and only reads the run. It works on a full disk and in a read-only folder."""


def decode(kind: str, payload: str) -> Operation[object]:
    """Builds the operation that is stored under the name `kind`."""
    for cls in stored_kinds(Operation):
        if stored_name(cls) == kind:
            return cast(Operation[object], msgspec.json.decode(payload, type=cls))
    raise UserError(f"This worker does not know the operation {kind!r}; stop the run, and open it again.")


def stored_kinds(cls: type[Operation[Any]]) -> Iterator[type[Operation[Any]]]:
    """The operations of this kind."""
    for subclass in cls.__subclasses__():
        if "__dataclass_fields__" in vars(subclass):
            yield subclass
        yield from stored_kinds(subclass)
