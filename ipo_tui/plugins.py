"""The user's own proposer, LLM or score: its name, and who may have it imported.

A run stores only the name, such as `python:mine.propose`, and a stored name never causes an import. Code is
imported only if this process was told so: by a flag, a sweep file, an argument, or `IPO_TUI_PLUGINS`.
"""

import os
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ipo_tui.errors import UserError

PREFIX = "python:"
POINTS = ("proposer", "llm", "score")  # the settings that may name code
# A line for each allowed name, with the folder of its module after a space. Workers and jobs inherit it.
ALLOWED = "IPO_TUI_PLUGINS"

Plugin = Callable[..., Any]

_NAME = re.compile(rf"{PREFIX}\w+(\.\w+)+")


def is_plugin(spec: str) -> bool:
    return spec.startswith(PREFIX)


def check_plugin_name(spec: str) -> None:
    if not _NAME.fullmatch(spec):
        raise UserError(f"{spec!r} names no function; write {PREFIX}MODULE.FUNCTION.")


def name_of(function: Plugin) -> str:
    """The name that a run stores for a callable which a program hands over."""
    named = function if hasattr(function, "__name__") else type(function)
    return PREFIX + re.sub(r"[^\w.]", "", f"{named.__module__}.{named.__name__}")


def allow(options: Mapping[str, str]) -> None:
    """Imports the code that the user's own options name, and lets this process and its children use it."""
    for spec in (options[point].strip() for point in POINTS if is_plugin(options.get(point, "").strip())):
        _imported(spec, str(Path.cwd()))
        allowed = _allowed() | {spec: str(Path.cwd())}
        os.environ[ALLOWED] = "\n".join(f"{name} {folder}" for name, folder in allowed.items())


def load_plugin(spec: str) -> Plugin:
    """The function that `spec` names. Raises `UserError` unless the user has allowed it."""
    if (folder := _allowed().get(spec)) is None:
        raise UserError(
            f"This run uses {spec}, and a run cannot have code imported. If you trust that code, name it "
            f"again, with its flag or argument, or set {ALLOWED}={spec}."
        )
    return _imported(spec, folder or str(Path.cwd()))


def source_of(spec: str) -> bytes:
    """The file of an allowed function's module, or no bytes if it has none."""
    file = getattr(sys.modules.get(getattr(load_plugin(spec), "__module__", "")), "__file__", None)
    return Path(file).read_bytes() if file and Path(file).is_file() else b""


@contextmanager
def blamed_on(spec: str) -> Iterator[None]:
    """Turns an error in the user's code into a `UserError` that says where it was raised."""
    try:
        yield
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        raise UserError(f"{spec} failed with {type(error).__name__}: {error} ({where}).") from error


def _allowed() -> dict[str, str]:
    lines = (line.strip().partition(" ") for line in os.environ.get(ALLOWED, "").splitlines())
    return {name: folder for name, _, folder in lines if name}


def _imported(spec: str, folder: str) -> Plugin:
    check_plugin_name(spec)
    module, _, name = spec.removeprefix(PREFIX).rpartition(".")
    if folder not in sys.path:
        sys.path.append(folder)  # last, so that no file there hides an installed package
    with blamed_on(spec):
        try:
            found = getattr(pkgutil.resolve_name(f"{module}:"), name, None)
        except ModuleNotFoundError as error:
            raise UserError(
                f"Cannot import {spec}: no module {error.name!r} is installed or in {folder}."
            ) from None
    if not callable(found):
        raise UserError(f"Cannot import {spec}: {module} has no function {name!r}.")
    function: Plugin = found
    return function
