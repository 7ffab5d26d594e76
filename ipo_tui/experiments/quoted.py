"""Reads figures that others published, to stand beside a sweep's own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ipo_tui.analysis.evaluation import harmonic_mean
from ipo_tui.data.readers.coop import known_set
from ipo_tui.data.spelling import loose, printable, some
from ipo_tui.data.text_files import Column, read_table
from ipo_tui.errors import UserError
from ipo_tui.experiments.jobs import Measured

_COLUMNS = (
    Column("set", "dataset|data"),
    Column("method", "model|name"),
    Column("base", "accuracy|acc"),
    Column("novel", "new"),
    Column("h", "hm|harmonicmean"),
    Column("source", "paper|reference|citation"),
)


@dataclass(frozen=True)
class Quoted:
    set: str
    figures: Measured
    source: str


def read_quoted(path: Path, sets: Sequence[str]) -> list[Quoted]:
    """The published figures for `sets` in a table. Rows of means and of other known sets are skipped."""
    table = read_table(path, _COLUMNS, [("set", "method", "base")], lambda cells: None)
    names = {known_set(name) or loose(name): name for name in sets}
    rows: dict[tuple[str, str], Quoted] = {}
    for line, cells in table.rows:
        where = f"{path.name}, line {line}"
        written, method, source = (table.cell(cells, column) for column in ("set", "method", "source"))
        name = names.get(known_set(written) or loose(written))
        if name is None and (known_set(written) or loose(written) in ("mean", "average")):
            continue
        if name is None:
            raise UserError(f'{where} has the set "{printable(written)}"; write one of {some(sets, 11)}.')
        base, novel, h = (_percent(table.cell(cells, column), where) for column in ("base", "novel", "h"))
        if not method or base is None:
            raise UserError(f"{where} lacks a method or a base accuracy; fill it in.")
        if (name, method) in rows:
            raise UserError(f"{where} has {printable(method)} on {name} a second time; keep one.")
        h = harmonic_mean(base, novel) if h is None and novel is not None else h
        rows[name, method] = Quoted(name, Measured(method, "", base, novel, h), source)
    return list(rows.values())


def _percent(text: str, where: str) -> float | None:
    if text in ("", "-", "–"):
        return None
    found = re.fullmatch(r"(\d+(?:[.,]\d+)?)\s*%?", text)
    if not found or (value := float(found[1].replace(",", "."))) > 100:
        raise UserError(f'{where} has "{printable(text)}"; write a percentage, such as 72.4.')
    return value
