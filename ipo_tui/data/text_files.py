"""The text files and tables that users give, in the encodings that their programs write."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ipo_tui.data import limits
from ipo_tui.data.spelling import loose, printable, some
from ipo_tui.errors import UserError

# A few class names fit dozens of encodings about equally, so how common each one is must count too, and
# most where a file has only accents. Spreadsheets save in the code pages of Windows, mostly the Western one.
_WINDOWS_PAGES = re.compile(r"cp(874|932|949|950|125\d)|gb18030|big5.*")
_MORE_THAN_ACCENTS = re.compile(rb"[\x80-\xff]{3}")

DELIMITERS = ",\t;|"
_TITLE_ROWS = 50  # how far down the header may stand

Row = tuple[int, list[str]]  # the line on which a row starts, and its cells


class Text(NamedTuple):
    content: str  # with line feeds, however its lines ended
    warnings: tuple[str, ...]  # names the encoding, unless that is UTF-8


def read_text(path: Path, most_bytes: int | None = None) -> str:
    return load_text(path, most_bytes).content


def load_text(path: Path, most_bytes: int | None = None) -> Text:
    most_bytes = most_bytes or limits.MAX_TEXT_BYTES
    try:
        if path.is_dir():
            raise UserError(f"{path} is a folder; give the path of a text file.")
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a file; give the path of a text file.")
        if path.stat().st_size > most_bytes:
            raise UserError(f"{path.name} is over the limit of {most_bytes:,} bytes; shorten it.")
        return _text(path.read_bytes(), path.name)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def decoded(data: bytes, name: str) -> str:
    return _text(data, name).content


def _text(data: bytes, name: str) -> Text:
    if (content := _decode(data, "utf-8-sig")) is not None:
        return Text(content, ())
    if (encoding := _likeliest_encoding(data)) and (content := _decode(data, encoding)) is not None:
        return Text(content, (f"{name} is read as {encoding}; if its words look wrong, save it as UTF-8.",))
    raise UserError(f"{name} is not text in any known encoding; save it as UTF-8.")


def _decode(data: bytes, encoding: str) -> str | None:
    try:
        content = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeError:
        return None
    return None if "\0" in content else content


def _likeliest_encoding(data: bytes) -> str | None:
    import chardet

    # The detector's models are of prose, so it gets each cell beyond ASCII once, and no plain file names.
    if b"\0" not in data:  # UTF-16 cannot be cut at single bytes
        cells = dict.fromkeys(re.findall(rb"[^\r\n,;\t]+", data))
        data = b", ".join(cell for cell in cells if not cell.isascii())
    guesses = chardet.detect_all(data, ignore_threshold=True, prefer_superset=True, max_bytes=len(data) + 1)
    weight_of_others, lead_of_western = (0.8, 0.0) if _MORE_THAN_ACCENTS.search(data) else (0.1, 0.02)

    def score(encoding: str, confidence: float) -> float:
        codec = codecs.lookup(encoding).name
        weight = 1 if _WINDOWS_PAGES.fullmatch(codec) else weight_of_others
        return confidence * weight + (lead_of_western if codec == "cp1252" else 0)

    scores = {name: score(name, each["confidence"]) for each in guesses if (name := each["encoding"])}
    return max(scores, key=scores.__getitem__, default=None)


class NoHeader(UserError):
    pass


@dataclass(frozen=True)
class Column:
    name: str
    others: str  # a pattern for its other spellings, in lower case and without separators
    repeats: bool = False


@dataclass(frozen=True)
class Table:
    places: dict[str, list[int]]
    rows: Iterator[Row]  # never blank, and each as wide as the header
    ignored: Sequence[str] = ()  # the other columns

    def cell(self, cells: list[str], column: str) -> str:
        places = self.places[column]
        return cells[places[0]] if places else ""


def read_table(
    path: Path,
    columns: Sequence[Column],
    needed: Sequence[Sequence[str]],
    unnamed: Callable[[list[str]], list[str] | None],
) -> Table:
    """Reads a delimited file. The header is the first row with all columns of some set in `needed`.

    If there is no header, `unnamed` gets the first row and gives names for its columns, or None to refuse.
    """
    text = read_text(path)
    heads = {delimiter: head_rows(path, text, delimiter) for delimiter in DELIMITERS}
    for delimiter, head in heads.items():
        for line, cells in head:
            matches = column_places(cells, columns)
            if any(all(matches[name] for name in names) for names in needed):
                return _table(path, text, delimiter, cells, columns, line)
    for delimiter, head in heads.items():
        if head and (header := unnamed(head[0][1])):
            return _table(path, text, delimiter, header, columns, 1)
    wanted = f"a header row that names the columns {' and '.join(needed[0])}"
    if not text.strip():
        raise UserError(f"{path.name} is empty; give it {wanted}, and rows below that.")
    first = printable(text.lstrip()[:1000].partition("\n")[0])
    raise NoHeader(f'{path.name} starts with "{first}"; it needs {wanted}.')


def head_rows(path: Path, text: str, delimiter: str) -> list[Row]:
    """The first rows of the text, among which the header may be."""
    rows: list[Row] = []
    try:
        # Not strict, since a title need not be valid CSV.
        for row in islice(_rows(path, text[: 2**20], delimiter, strict=False), _TITLE_ROWS):
            rows.append(row)
    except UserError:  # either the wrong delimiter, or a fault that reading the rows will report
        pass
    return rows


def column_places(cells: list[str], columns: Sequence[Column]) -> dict[str, list[int]]:
    """For each column, its places among the cells. The exact name is preferred to other spellings."""
    keys = [loose(cell) for cell in cells]
    matches = {}
    for column in columns:
        own = [place for place, key in enumerate(keys) if key == column.name]
        others = [place for place, key in enumerate(keys) if re.fullmatch(column.others, key)]
        matches[column.name] = sorted({*own, *others}) if column.repeats else own or others
    return matches


def _table(
    path: Path, text: str, delimiter: str, header: list[str], columns: Sequence[Column], start: int
) -> Table:
    matches = column_places(header, columns)
    for column in columns:
        if len(matches[column.name]) > 1 and not column.repeats:
            found = some([header[place] for place in matches[column.name]])
            raise UserError(f"{path.name} has the columns {found}; name exactly one of them {column.name}.")

    ignored = [
        cell for place, cell in enumerate(header) if cell and not any(place in x for x in matches.values())
    ]
    return Table(matches, body_rows(path, text, delimiter, header, start), ignored)


def body_rows(path: Path, text: str, delimiter: str, header: list[str], start: int) -> Iterator[Row]:
    """The rows from the line `start` on, without the header, each padded to the header's width."""
    for line, cells in _rows(path, text, delimiter, after=start - 1):
        if cells == header:  # a file that was joined from several repeats its header
            continue
        if any(cells[len(header) :]):
            raise UserError(
                f"{path.name}, line {line} has {len(cells)} cells for {len(header)} columns; "
                f"put double quotes around text that holds {delimiter!r}."
            )
        yield line, cells + [""] * (len(header) - len(cells))


def _rows(path: Path, text: str, delimiter: str, after: int = 0, strict: bool = True) -> Iterator[Row]:
    lines = islice(io.StringIO(text), after, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = after + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not (len(cells) == 1 and cells[0].startswith("```")):  # as copied from a chat
                yield line, cells
            line = after + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path.name}, line {line} is not valid CSV ({error}); check its quotes.") from None
