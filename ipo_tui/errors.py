"""The errors that a user can mend, and the signal that ends work early."""

from collections.abc import Iterator
from contextlib import contextmanager

# Only CUDA's allocator has an exception of its own. The other allocators raise these messages.
_NO_MEMORY = ("out of memory", "can't allocate memory", "_STATUS_ALLOC_FAILED", "_ALLOCATION_FAILED")


class UserError(Exception):
    """Says in one sentence what happened and what to do. Shown without a traceback."""


class Unwritable(UserError):
    """A run's disk is full, or its folder is read-only."""


class OutOfMemory(UserError):
    def __init__(self, what: str = "The device") -> None:
        super().__init__(
            f"{what} is out of memory; free some, choose a smaller model, or give --device or --llm-device "
            "another GPU."
        )


class Cancelled(BaseException):
    """Raised by a progress callback to end the work in progress.

    Not an `Exception`, so that a library's catch-all lets it through.
    """


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and any(words in str(error) for words in _NO_MEMORY)


@contextmanager
def memory_advice(what: str = "The device") -> Iterator[None]:
    """Turns a lack of memory in the block into `OutOfMemory`. `what` names the device in the message."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise OutOfMemory(what) from None
        raise
