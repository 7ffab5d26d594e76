"""What programs pass to the API, as plain Python values. `what` names the argument in a refusal."""

import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from inspect import signature
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeGuard, cast

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.run.options import as_text
from ipo_tui.settings import HELP, OPTIONS, Budget, Price, Settings, is_switch

PathLike = str | os.PathLike[str]

_ONLY_TEXT = ("task", "model", "llm", "captioner")
_LISTS = ("novel", "classes", "sources", "price", "pixel_range")


def wrong(what: str, value: object, wanted: str) -> UserError:
    return UserError(f"{what} is {reprlib.repr(value)} ({type(value).__name__}); give {wanted}.")


def flat(values: Iterable[object]) -> Iterator[object]:
    """With lists, tuples, sets, arrays, series and generators unpacked."""
    for value in map(_scalar, values):
        if _is_list(value):
            yield from flat(value)
        else:
            yield value


def text(value: object, what: str) -> str:
    if not isinstance(value := _scalar(value), str):
        raise wrong(what, value, "text")
    return str.__str__(value)  # `str(value)` would spell a member of an enum by its name


def whole(value: object, what: str, wanted: str = "a whole number") -> int:
    if not isinstance(value := _scalar(value), Integral) or isinstance(value, bool):
        raise wrong(what, value, wanted)
    return int(value)


def number(value: object, what: str) -> float:
    if not isinstance(value := _scalar(value), Real) or isinstance(value, bool):
        raise wrong(what, value, "a number")
    return float(value)


def switch(value: object, what: str) -> bool:
    if not isinstance(value := _scalar(value), bool):
        raise wrong(what, value, "True or False")
    return value


def path_text(value: object, what: str) -> str:
    """With `~` expanded. A relative path stays as it is spelled."""
    given = os.fspath(value) if isinstance(value, os.PathLike) else _scalar(value)
    if not isinstance(given, str) or not given.strip() or "\0" in given:
        raise wrong(what, value, "a path")
    return os.path.expanduser(text(given, what))  # noqa: PTH111 (never raises)


def path(value: object, what: str) -> Path:
    return Path(path_text(value, what))


def paths(values: Iterable[object], what: str) -> list[Path]:
    if found := [path(each, what) for each in flat(values)]:
        return found
    raise UserError("No path is given; give one or more.")


def progress(value: Any) -> Progress:
    if value is None:
        return silent
    try:
        with suppress(ValueError):  # a built-in need not tell its signature
            signature(value).bind("", 0, 0)
    except TypeError:
        raise wrong("progress", value, "a function of a text, a count and a total") from None
    return cast(Progress, value)


def prompt_set(value: object) -> PromptSet:
    if isinstance(value, str):
        return PromptSet.of(text(value, "A prompt"))
    if not isinstance(value, PromptSet):
        raise wrong("A prompt", value, "text or a PromptSet")
    for part in ("templates", "sentences"):
        if not _is_list(getattr(value, part)):
            raise wrong(f"PromptSet.{part}", getattr(value, part), "a list")
    templates = tuple(text(each, "A template") for each in value.templates)
    return replace(value, templates=templates, sentences=tuple(map(_sentence, value.sentences)))


def options(given: Mapping[str, object]) -> dict[str, str]:
    """Settings, as the text of their flags."""
    if unknown := [key for key in given if key not in HELP]:
        raise UserError(f"{unknown[0]} is no setting; choose among {', '.join(HELP)}.")
    return {name: _option(name, _scalar(value)) for name, value in given.items()}


def _option(name: str, value: Any) -> str:
    if value is None:
        if name == "model" or OPTIONS[name].limits or OPTIONS[name].choices or is_switch(name):
            raise wrong(name, value, f"a value, or leave it out for {getattr(Settings, name)}")
        return "none" if name in ("llm", "captioner") else ""
    if isinstance(value, str):
        return text(value, name)
    if isinstance(value, os.PathLike):
        return path_text(value, name)
    if name in _LISTS and _is_list(value):
        items = list(flat(value))
        if all(isinstance(each, str | Real) for each in items):
            return as_text(items)
    is_number = isinstance(value, Real) and (is_switch(name) or not isinstance(value, bool))
    is_device = type(value).__module__ == "torch" and name.endswith("device")
    if name not in _ONLY_TEXT and (is_number or is_device or isinstance(value, Budget | Price)):
        return as_text(value)
    raise wrong(name, value, "text" if name in _ONLY_TEXT else f"what its flag takes ({HELP[name]})")


def _sentence(value: object) -> Sentence:
    if not isinstance(value, Sentence):
        raise wrong("A sentence", value, "a Sentence")
    checks = {"label": text, "text": text, "weight": number, "source": text, "pinned": switch}
    own: dict[str, Any] = {
        key: check(getattr(value, key), f"Sentence.{key}") for key, check in checks.items()
    }
    return Sentence(**own)


def _is_list(value: object) -> TypeGuard[Iterable[Any]]:
    """A table is none: it would give the names of its columns."""
    single = isinstance(value, str | bytes | bytearray | Mapping) or hasattr(value, "columns")
    return isinstance(value, Iterable) and not single


def _scalar(value: Any) -> Any:
    """Python's own value for a scalar of numpy or torch."""
    return value.item() if getattr(value, "ndim", None) == 0 else value
