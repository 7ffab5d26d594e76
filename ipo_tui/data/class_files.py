"""Reads `--classes`: a list of names, or a table that gives labels their names and descriptions."""

import csv
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from string import digits
from typing import NamedTuple

import msgspec

from ipo_tui.data import limits
from ipo_tui.data.files import existing
from ipo_tui.data.labels import LabelIndex, is_column_title, label_key, readable_names
from ipo_tui.data.spelling import composed, counted, loose, plain_number, printable, some
from ipo_tui.data.text_files import Column, NoHeader, column_places, load_text, read_table
from ipo_tui.errors import UserError
from ipo_tui.paths import typed_path
from ipo_tui.prompts.sets import MAX_SENTENCES, ClassName
from ipo_tui.prompts.text import one_line

_COLUMNS = (
    Column("label", "labels|class|classes|folder|id|classid|code"),
    Column("name", "names|classname|displayname"),
    Column("description", r"desc(riptions?)?\d*", repeats=True),
)
_KEYED = re.compile(r"(\w+)\s*[:=\s]\s*(.+)")


class _Row(NamedTuple):
    line: int
    label: str
    name: str = ""
    descriptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class ClassList:
    source: str  # for messages
    rows: list[_Row]
    warnings: tuple[str, ...] = ()
    header: _Row | None = None  # a single column's title, which is a class if the data has such a label

    @staticmethod
    def of(source: str, classes: Sequence[ClassName]) -> "ClassList":
        """The list that reproduces these classes."""
        usual = readable_names([each.label for each in classes])
        rows = (
            _Row(line, each.label, each.name if each.name != name else "", each.descriptions)
            for line, (each, name) in enumerate(zip(classes, usual, strict=True), 1)
        )
        return ClassList(source, list(rows))

    @property
    def is_bare(self) -> bool:
        return not any(row.name or row.descriptions for row in self.rows)

    def alone(self) -> list[ClassName]:
        """The list's own classes, for data that has no labels."""
        labels = list(dict.fromkeys(row.label for row in self.rows if row.label))
        if not 2 <= len(labels) <= limits.MAX_CLASSES:
            raise UserError(
                f"{self.source} has {counted(len(labels), 'class')}; give from 2 to {limits.MAX_CLASSES:,}."
            )
        return self.onto([ClassName(*pair) for pair in zip(labels, readable_names(labels), strict=True)])[0]

    def fits(self, classes: Sequence[ClassName]) -> bool:
        """Whether any row names one of the classes."""
        index = LabelIndex(classes)
        return any(index.find(row.label) for row in self.rows if row.label)

    def onto(self, classes: Sequence[ClassName]) -> tuple[list[ClassName], list[str]]:
        """The classes with the list's names and descriptions, and warnings. Unlisted classes stay."""
        index = LabelIndex(classes)
        names: dict[int, str] = {}
        descriptions: dict[int, list[str]] = {}
        unknown: dict[str, None] = {}
        for line, label, name, texts in self._keyed(classes) or self._numbered(classes) or self.rows:
            found = index.find(label) if label else []
            if not found:
                unknown[label or f"(none, line {line})"] = None
                continue
            where = f"{self.source}, line {line}"
            if len(found) > 1:
                meant = some([classes[place].label for place in found])
                raise UserError(f'{where}: "{printable(label)}" fits {meant}; write one of these.')
            if name and names.setdefault(found[0], name) != name:
                raise UserError(
                    f'{where} calls {printable(label)} "{printable(name)}", but an earlier line '
                    f'calls it "{printable(names[found[0]])}"; keep one name.'
                )
            descriptions.setdefault(found[0], []).extend(texts)
        if not descriptions:
            labels = some([item.label for item in classes], 3)
            advice = (
                f"to name {labels}, give a table whose header names the columns label and name"
                if self.is_bare
                else f"write {labels} in its label column"
            )
            raise UserError(f"{self.source} names none of the data's labels; {advice}.")
        named = [
            replace(
                item,
                name=names.get(place, item.name),
                descriptions=tuple(dict.fromkeys(descriptions.get(place) or item.descriptions)),
            )
            for place, item in enumerate(classes)
        ]
        lacking = [f"{self.source} has labels that the data lacks: {some(unknown)}."] if unknown else []
        titled = index.find(self.header.label) if self.header else []
        others = [
            item.label
            for place, item in enumerate(classes)
            if place not in descriptions and place not in titled
        ]
        if others and self.is_bare:
            lacking.append(
                f"{self.source} leaves out {some(others)}, which is still a class; "
                "if its images have no label, call it unlabelled."
            )
        return named, [*self.warnings, *lacking]

    def _keyed(self, classes: Sequence[ClassName]) -> list[_Row]:
        """The rows read as `0 cat` or `0: cat`, if that covers every label. Otherwise none."""
        if not self.is_bare or self.fits(classes):
            return []
        found = [(row.line, match) for row in self.rows if (match := _KEYED.fullmatch(row.label))]
        names = readable_names([match[2].strip("'\"") for _, match in found])
        rows = [_Row(line, match[1], name) for (line, match), name in zip(found, names, strict=True)]
        return rows if {label_key(x.label) for x in rows} >= {label_key(x.label) for x in classes} else []

    def _numbered(self, classes: Sequence[ClassName]) -> list[_Row]:
        """Bare names paired in order with labels that count from 0 or 1. Otherwise no rows."""
        numbers = [plain_number(item.label) for item in classes]
        rows = [self.header, *self.rows] if self.header and len(self.rows) < len(classes) else self.rows
        in_a_row = any(numbers == [str(first + at) for at in range(len(rows))] for first in (0, 1))
        if not in_a_row or not self.is_bare or self.fits(classes):
            return []
        names = readable_names([row.label for row in rows])
        return [_Row(r.line, c.label, name) for r, c, name in zip(rows, classes, names, strict=True)]


def is_name_list(option: str) -> bool:
    """Whether `--classes` holds the names themselves. An existing file takes precedence."""
    like_a_file = option.startswith(("/", "~/", "./", "../")) or option.endswith(
        (".csv", ".tsv", ".txt", ".json")
    )
    return "," in option and not like_a_file and not os.path.lexists(typed_path(option))


def read_classes(option: str) -> ClassList:
    """Reads the value of `--classes`: a file's path, or names between commas."""
    if is_name_list(option):
        return ClassList("--classes", _between_commas(option))
    path = existing(option, "--classes a file, or names separated by commas")
    text, warnings = load_text(path)
    listed = _from_file(path, text)
    return replace(listed, warnings=(*warnings, *listed.warnings))


def apply_class_file(file: str, classes: Sequence[ClassName]) -> tuple[list[ClassName], list[str]]:
    """The classes as a `--classes` file names and describes them, and warnings."""
    return read_classes(file).onto(classes)


def _from_file(path: Path, whole: str) -> ClassList:
    if path.suffix.lower() == ".json" or re.match(r'\s*[\[{]\s*"', whole):
        return _from_json(path, whole)
    lines = [(line, _tidy(text)) for line, text in enumerate(whole.splitlines(), 1) if text.strip()]
    if len(lines) == 1 and lines[0][1].count(",") > 1 and not loose(lines[0][1]).startswith("labelname"):
        return ClassList(path.name, _between_commas(lines[0][1]))
    # Spreadsheets write separators for empty columns.
    names = [(line, text.strip(",; ")) for line, text in lines if not text.startswith("# ")]
    if not names or re.search(r"[^\s,;|] *[,;|\t]+ *[^\s,;|]", whole):
        with suppress(NoHeader):
            return _from_table(path)
    rows = [_Row(line, text.strip('"')) for line, text in names if text]
    if rows and is_column_title(rows[0].label):
        return ClassList(path.name, rows[1:], header=rows[0])
    return ClassList(path.name, rows)


def _between_commas(text: str) -> list[_Row]:
    (names,) = csv.reader([_tidy(text)], skipinitialspace=True)
    return [_Row(1, name.strip()) for name in names if name.strip()]


def _from_json(path: Path, text: str) -> ClassList:
    """Reads a list of names, a mapping of labels to names, of names to numbers, or of names to sentences."""
    try:
        found = msgspec.json.decode(text, type=list[str] | dict[str, str | int | list[str]])
    except msgspec.DecodeError:
        raise UserError(
            f'{path.name} is neither a list of names nor like {{"0": "cat", "1": "dog"}} '
            'or {"cat": ["It has whiskers."]}; '
            "give one of those, or a table with the columns label, name and description."
        ) from None
    if isinstance(found, list):
        return ClassList(path.name, [_Row(line, _tidy(name)) for line, name in enumerate(found, 1)])
    rows = []
    for line, (key, value) in enumerate(found.items(), 1):
        if isinstance(value, list):  # as CuPL's and DCLIP's descriptions are shared
            rows.append(_Row(line, _tidy(key), "", tuple(filter(None, map(_tidy, value)))))
        else:
            label, name = (str(value), key) if isinstance(value, int) else (key, value)
            rows.append(_Row(line, _tidy(label), _tidy(name)))
    return ClassList(path.name, rows)


def _from_table(path: Path) -> ClassList:
    def unnamed(cells: list[str]) -> list[str] | None:
        if len(cells) > 1 and any(column_places(cells, _COLUMNS).values()):
            _check_spelling(path, cells)
            if loose(cells[0]) in ("label", "class", "name", "folder"):
                raise UserError(
                    f"{path.name} has the columns {some(cells)}; call them label, name and description."
                )
        return ["label", "name"] + ["description"] * MAX_SENTENCES if len(cells) > 1 else None

    needed = [("label", "name"), ("label", "description"), ("name", "description")]
    table = read_table(path, _COLUMNS, needed, unnamed)
    _check_spelling(path, table.ignored)
    rows: list[_Row] = []
    for line, cells in table.rows:
        if not rows and all(map(is_column_title, filter(None, cells))):  # a header of other words
            continue
        name = _tidy(table.cell(cells, "name"))
        label = _tidy(table.cell(cells, "label")) if table.places["label"] else name
        texts = (_tidy(text) for place in table.places["description"] for text in cells[place].splitlines())
        rows.append(_Row(line, label, name, tuple(filter(None, texts))))
    unused = f"{path.name} has columns besides label, name and description, unread: {some(table.ignored)}."
    return ClassList(path.name, rows, (unused,) if table.ignored else ())


def _check_spelling(path: Path, titles: Sequence[str]) -> None:
    """Refuses a title that is nearly a known column's, since the column would be ignored."""
    for title in titles:
        meant = get_close_matches(loose(title).rstrip(digits), [column.name for column in _COLUMNS], 1, 0.75)
        if meant and not any(column_places([title], _COLUMNS).values()):
            raise UserError(
                f'{path.name} has the column "{printable(title)}"; if it means {meant[0]}, call it that, '
                "and else remove it."
            )


def _tidy(text: str) -> str:
    return composed(one_line(text))
