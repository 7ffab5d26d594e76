"""Takes the folders out of absolute paths, so that a report says nothing of the machine that made it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from ipo_tui.data.edits import sides_by_path
from ipo_tui.paths import home
from ipo_tui.run.state import RunState
from ipo_tui.settings import Settings

PATH_SETTINGS = ("dataset", "classes", "model", "llm", "captioner", "meta_prompt")
_ROOT = r"(?:file://)?(?:~?/(?![/\s])|[A-Za-z]:[/\\]|(?<!:)//|\\\\)"  # a table may come from Windows
_ABSOLUTE = re.compile(rf"(?P<provider>(?:[\w-]{{2,}}:)*?)(?P<path>{_ROOT}.*)", re.DOTALL)
_WORD_START = r"""(?<![^\s'"“‘`(\[=:])"""
_PATH_END = r"(?:[,;:.]|\.\w+) "  # in a sentence: the end of a clause, or of a file's name


def short_path(text: str) -> str:
    """The last name of an absolute path, after any prefix such as `hf:`. A relative path stays whole."""
    found = _ABSOLUTE.fullmatch(text)
    return found["provider"] + (PureWindowsPath(found["path"]).name or ".") if found else text


def short_settings(settings: Settings) -> Settings:
    """With the data, the classes file and local models named by `short_path`."""
    short: dict[str, Any] = {name: short_path(text) for name, text in _paths_in(settings).items()}
    return replace(settings, **short)


def short_message(message: str, paths: Iterable[str] = ()) -> str:
    """A warning or an error, with each absolute path in it cut to its last name.

    A path goes on past punctuation only where a folder in `paths` has the same.
    """
    folders = {path.rpartition("/")[0] for path in paths if _ABSOLUTE.fullmatch(path)}
    inside = {re.escape(found) for each in folders for found in re.findall(f"(?=({_PATH_END}.))", each)}
    in_name = rf"(?:(?!{_PATH_END})|(?={'|'.join([f'{_PATH_END}…', *inside])}))[^/\\\n]"
    return re.sub(rf"{_WORD_START}{_ROOT}(?:(?:{in_name})*+(?<! )[/\\])*", "", message)


def paths_of(state: RunState) -> list[str]:
    """The files and folders that a run's messages may name."""
    selection = state.selection
    named = (*_paths_in(state.created.settings).values(), *_paths_in(state.settings).values())
    skipped = (each.path for each in selection.skipped)
    return [*named, f"{selection.root}/", f"{home()}/", *skipped, *sides_by_path(selection)]


def _paths_in(settings: Settings) -> dict[str, str]:
    return {name: text for name in PATH_SETTINGS if (text := getattr(settings, name))}
