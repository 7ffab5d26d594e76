"""Reads a text file that a user gives, in the encodings that editors, spreadsheets and shells write."""

import io
from pathlib import Path

from ipo_tui.datasets import limits
from ipo_tui.errors import UserError

# Among all encodings, a short file with a few accents fits too many.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def read_text(path: Path, most_bytes: int | None = None) -> str:
    most_bytes = most_bytes or limits.MAX_TEXT_BYTES
    try:
        if path.is_dir():
            raise UserError(f"{path} is a folder; give the path of a text file.")
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a file; give the path of a text file.")
        if path.stat().st_size > most_bytes:
            raise UserError(f"{path.name} is over the limit of {most_bytes:,} bytes; shorten it.")
        return decoded(path.read_bytes(), path.name)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def decoded(data: bytes, name: str) -> str:
    """With line feeds, however its lines ended."""
    import chardet

    encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8").read()
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8.")
    return text
