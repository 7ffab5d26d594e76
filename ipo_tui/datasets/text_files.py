"""Reads a text file that a user gives, in the encodings that editors, spreadsheets and shells write."""

import codecs
import io
import re
from pathlib import Path
from typing import NamedTuple

from ipo_tui.datasets import limits
from ipo_tui.errors import UserError

# A few class names fit dozens of encodings about equally, so how common each one is must count too, and
# most where a file has only accents. Spreadsheets save in the code pages of Windows, mostly the Western one.
_WINDOWS_PAGES = re.compile(r"cp(874|932|949|950|125\d)|gb18030|big5.*")
_MORE_THAN_ACCENTS = re.compile(rb"[\x80-\xff]{3}")


class Text(NamedTuple):
    content: str  # with line feeds, however its lines ended
    warnings: tuple[str, ...]  # one that names the encoding, unless it is UTF-8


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
    """The detector's models are of prose, so it gets the cells beyond ASCII, each once, and no file names."""
    import chardet

    if b"\0" not in data:  # UTF-16 cannot be cut at single bytes
        cells = dict.fromkeys(re.findall(rb"[^\r\n,;\t]+", data))
        data = b", ".join(cell for cell in cells if not cell.isascii())
    guesses = chardet.detect_all(data, ignore_threshold=True, prefer_superset=True, max_bytes=len(data) + 1)
    weight_of_others, lead_of_western = (0.8, 0.0) if _MORE_THAN_ACCENTS.search(data) else (0.1, 0.02)

    def score(encoding: str, confidence: float) -> float:
        codec = codecs.lookup(encoding).name
        weight = 1 if _WINDOWS_PAGES.fullmatch(codec) else weight_of_others
        return confidence * weight + lead_of_western * (codec == "cp1252")

    scores = {name: score(name, each["confidence"]) for each in guesses if (name := each["encoding"])}
    return max(scores, key=scores.__getitem__, default=None)
