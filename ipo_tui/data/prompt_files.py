"""Reads prompts from a file: one a line, a list copied from code or from a chat, JSON, or a table."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ipo_tui.data import limits
from ipo_tui.data.spelling import counted, loose, some
from ipo_tui.data.text_files import DELIMITERS, body_rows, head_rows
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.prompts.text import mend, one_line

_KEY = re.compile(r"(prompt|template)s?|memory|text")  # of a column, or in JSON
_MARKER = re.compile(r"(?:\d+[.):]|\d+ [-–]|[a-z]\)|\(\d+\)|[-*+•–>])\s+|\d+[.)](?=[^\W\d])")
_STRING = r"""(?:lambda \w+: *)?[fru]?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_OPENING = r"(?:[\w.]+ *(?::[^=]*)?= *)?[\[(]"
_STRINGS = re.compile(rf"(?:{_OPENING})? *(?P<strings>(?:{_STRING} *(?:, *)?)+)[\])]?[,;]? *(?:#.*)?")
_CELL = re.compile(r'"[^"]*(?:""[^"]*)+"')  # as CSV writes a text with quotes in it
_FRAME = re.compile(rf"{_OPENING}|[\])][,;]?|```\w*|\w+:|---")  # lines around a list
_WRAPPED = re.compile(r"<INS>(.*)</INS>|\*\*(.*)\*\*", re.IGNORECASE)
_SET_NOTE = re.compile(r" \((\+\d+ class sentences?|centred)(, residual)?\)$")  # as `PromptSet.text` ends
_FIGURES = re.compile(r"-?\d+([.,]\d+)?(e-?\d+)?")


@dataclass(frozen=True)
class PromptFile:
    prompt_sets: list[PromptSet]
    notes: list[str] = field(default_factory=list)


def read_prompts(path: Path, text: str) -> PromptFile:
    """The prompts in `text`, the content of `path`. Raises `UserError` for none, or too many."""
    found = _from_json(path, text) or _from_table(path, text) or _from_lines(path, text)
    if len(found.prompt_sets) > limits.MAX_PROMPTS:
        raise UserError(
            f"{path.name} is over the limit of {limits.MAX_PROMPTS:,} prompts; give a part of it."
        )
    if not found.prompt_sets:
        raise UserError(f"{path.name} has no prompt; write one with {CLASS} on each line.")
    return found


def _from_json(path: Path, text: str) -> PromptFile | None:
    def prompts(value: Any) -> list[str]:
        if isinstance(value, dict):
            return next((prompts(value[key]) for key in value if _KEY.fullmatch(loose(key))), [])
        if isinstance(value, list):
            return [prompt for each in value for prompt in prompts(each)]
        return [value] if isinstance(value, str) else []

    for documents in ([text], text.split("\n")):
        with suppress(msgspec.DecodeError, RecursionError):
            return _exported(path, prompts([msgspec.json.decode(each) for each in documents if each.strip()]))
    return None


def _from_table(path: Path, text: str) -> PromptFile | None:
    for delimiter in DELIMITERS:
        for line, cells in head_rows(path, text, delimiter):
            named = [place for place, cell in enumerate(cells) if loose(cell) in ("prompt", "template")]
            if named and len(cells) > 1 and not any(CLASS in mend(cell) for cell in cells):
                rows = body_rows(path, text, delimiter, cells, line)
                return _exported(path, [row[named[0]] for _, row in rows if row[named[0]].strip("-:")])
    return None


def _from_lines(path: Path, text: str) -> PromptFile:
    prompts: list[str] = []
    comments = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith(("#", "//")):
            if CLASS in mend(line):
                comments.append(str(number))
        elif line and not _FRAME.fullmatch(line) and not (number == 1 and _KEY.fullmatch(loose(line))):
            prompts += _in_line(line)
    found = _exported(path, prompts)
    if comments:
        found.notes.append(f"Comments in {path.name} are left out: line {some(comments)}.")
    return found


def _in_line(line: str) -> list[str]:
    for delimiter in ",;\t":  # a row of an export, without the header
        with suppress(csv.Error):
            (cells,) = csv.reader([line], delimiter=delimiter)
            if len(cells) > 4 and all(map(_FIGURES.fullmatch, cells[1:3])):
                return cells[:1]
    line = one_line(re.sub(r"^\d+\t", "", line)).rstrip(",;")  # a spreadsheet's row number and empty cells
    line = line[marker.end() :] if (marker := _MARKER.match(line)) else line
    if _CELL.fullmatch(line):
        return [line[1:-1].replace('""', '"')]
    if listed := _STRINGS.fullmatch(line):
        strings = (re.sub(r"\\(.)", r"\1", each[1:-1]) for each in re.findall(_STRING, listed["strings"]))
        return [each if CLASS in each else re.sub(r"\{\w+\}|%s", CLASS, each) for each in strings]
    return [wrapped[1] or wrapped[2] or "" if (wrapped := _WRAPPED.fullmatch(line)) else line]


def _exported(path: Path, texts: list[str]) -> PromptFile:
    """The texts as prompt sets, without what an export adds: a formula's guard and a set's summary."""
    sets, lost = [], 0
    for text in filter(None, map(one_line, texts)):
        text, noted = _SET_NOTE.subn("", re.sub(r"^'(?=[-=+@])", "", text))
        parts = text.split(" | ")
        sets.append(PromptSet(tuple(parts) if all(CLASS in part for part in parts) else (text,)))
        lost += noted
    note = (
        f"{path.name} has only the templates of {counted(lost, 'prompt set')}. "
        "To keep class sentences, export the run's result as a .txt file."
    )
    return PromptFile(sets, [note] if lost else [])
