"""Compares, orders and quotes the names that people give to files, classes and columns."""

import re
import unicodedata
from collections.abc import Collection
from itertools import islice

_SEPARATORS = re.compile(r"[\W_]+")
_NUMBERS = re.compile(r"([0-9]{1,30})")


def composed(text: str) -> str:
    """The text with each accent joined to its letter. macOS spells an accent as a second character."""
    return unicodedata.normalize("NFC", text)


def loose(text: str) -> str:
    """What is left of a name without case, accents, spaces and punctuation."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKD", text).casefold()) or text


def plain_number(text: str) -> str | None:
    """One spelling for 7, 007 and 7.0, which spreadsheets and data frames turn into each other."""
    match = re.fullmatch(r"(-?)([0-9]+)(?:\.([0-9]*))?", unicodedata.normalize("NFKC", text))
    if not match:
        return None
    return f"{match[1]}{match[2].lstrip('0') or '0'}.{(match[3] or '').rstrip('0')}".rstrip(".")


def natural(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10, whatever the case and the separators."""
    plain = _SEPARATORS.sub(" ", unicodedata.normalize("NFKD", text).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(_NUMBERS.split(plain))], text


def printable(text: str, most: int = 80) -> str:
    """Outside text made safe to print: no control characters, and cut in the middle if long."""
    text = "".join(character if character.isprintable() else "?" for character in " ".join(text.split()))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def some(items: Collection[str], most: int = 5, width: int = 80) -> str:
    """The first `most` items between commas, and the number of the others."""
    shown = ", ".join(printable(item, width) for item in islice(items, most))
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 class" or "2 classes"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}es" if noun.endswith("s") else f"{count:,} {noun}s"
