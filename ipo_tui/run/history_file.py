"""A whole history as one `.jsonl` file: a header, the records, and a line that seals them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.run.codec import VERSION, decode_event, encode
from ipo_tui.run.fold import check_history
from ipo_tui.run.records import Record

FORMAT, FORMAT_VERSION = "ipo-tui-history", 1
MAX_BYTES = 1 << 30


@dataclass(frozen=True)
class _Header:
    format: str
    version: int
    name: str = ""


@dataclass(frozen=True)
class _Line:
    seq: int
    time: float
    step: int
    kind: str
    version: int
    payload: msgspec.Raw


@dataclass(frozen=True)
class _Seal:
    records: int
    sha256: str  # of the record lines as compact JSON, joined by line feeds


def history_text(name: str, records: Sequence[Record]) -> str:
    lines = []
    for record in records:
        kind, payload = encode(record.event)
        line = _Line(record.seq, record.time, record.step, kind, VERSION, msgspec.Raw(payload))
        lines.append(msgspec.json.encode(line))
    header, seal = _Header(FORMAT, FORMAT_VERSION, name), _Seal(len(lines), _digest(lines))
    return b"\n".join([msgspec.json.encode(header), *lines, msgspec.json.encode(seal), b""]).decode()


def read_history(path: Path) -> tuple[str, list[Record]]:
    """The run's name and its records, or a `UserError` that names what is wrong with the file."""
    text = read_text(path, MAX_BYTES)
    lines = [line.strip().encode() for line in text.split("\n") if line.strip()]
    header = _header(path, lines)
    try:
        seal = msgspec.json.decode(lines[-1], type=_Seal)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is truncated: its closing line is missing. Copy it again.") from error
    body = lines[1:-1]
    parsed = [_parsed(path, number, line) for number, line in enumerate(body, 2)]
    if len(body) != seal.records:
        raise UserError(f"{path} is damaged: it holds {len(body)} records, and should hold {seal.records}.")
    if _sealed(parsed) != seal.sha256 and _sealed([_as_written(line) for line in parsed]) != seal.sha256:
        raise UserError(f"{path} is damaged: its records do not match their checksum.")
    # Only now is a kind that is unknown here a newer one, and no damaged one.
    records = [_record(path, number, line) for number, line in enumerate(parsed, 2)]
    try:
        check_history(records)
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}.") from error
    return header.name, records


def _header(path: Path, lines: list[bytes]) -> _Header:
    if not lines:
        raise UserError(f"{path} is empty.")
    try:
        header = msgspec.json.decode(lines[0], type=_Header)
    except msgspec.DecodeError:
        header = None
    if header is None or header.format != FORMAT:
        raise UserError(f"{path} is no ipo-tui history, or its first line is damaged.")
    if header.version > FORMAT_VERSION:
        raise _newer(path, f"format version {header.version}")
    return header


def _parsed(path: Path, number: int, text: bytes) -> _Line:
    with _at_line(path, number):
        compact = msgspec.json.encode(
            msgspec.json.decode(text)
        )  # as it was, should a tool have spaced it out
        line = msgspec.json.decode(compact, type=_Line)
    if line.version > VERSION:
        raise _newer(path, f"line {number} has version {line.version}")
    return line


def _as_written(line: _Line) -> _Line:
    """Undoes what tools such as jq do: another order of keys, and 70 for 70.0."""

    def restored(own: Any, model: Any) -> Any:
        """Fields that `model` has from a later release stay out."""
        if isinstance(own, dict) and isinstance(model, dict):
            return {key: restored(own[key], model[key]) for key in model if key in own} | {
                key: own[key] for key in own if key not in model
            }
        if isinstance(own, list) and isinstance(model, list) and len(own) == len(model):
            return list(map(restored, own, model))
        return model if own == model else own

    try:
        model = encode(decode_event(line.kind, bytes(line.payload)))[1]
    except (msgspec.DecodeError, UserError):
        return line
    payload = restored(msgspec.json.decode(line.payload), msgspec.json.decode(model))
    return replace(line, payload=msgspec.Raw(msgspec.json.encode(payload)))


def _sealed(lines: Sequence[_Line]) -> str:
    return _digest([msgspec.json.encode(line) for line in lines])


def _record(path: Path, number: int, line: _Line) -> Record:
    with _at_line(path, number):
        try:
            event = decode_event(line.kind, bytes(line.payload))
        except UserError as error:
            raise UserError(f"Cannot open {path}, line {number}. {error}") from error
    return Record(line.seq, line.time, line.step, event)


@contextmanager
def _at_line(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{path} is damaged at line {number}: {error}.") from error


def _newer(path: Path, sign: str) -> UserError:
    return UserError(f"A newer ipo-tui wrote {path} ({sign}); upgrade to open it.")


def _digest(lines: Sequence[bytes]) -> str:
    return hashlib.sha256(b"\n".join(lines)).hexdigest()
