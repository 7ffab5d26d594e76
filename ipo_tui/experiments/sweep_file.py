"""The form of a sweep file, and reading one with the files that it extends."""

import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from ipo_tui.datasets.spelling import printable
from ipo_tui.datasets.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.experiments.jobs import BASELINES
from ipo_tui.settings import HELP, is_switch

Value = str | int | float
Positive = Annotated[int, msgspec.Meta(ge=1)]
_SETTINGS = [name for name in HELP if name != "seed"]


class CoOpTable(msgspec.Struct, forbid_unknown_fields=True):
    sets: list[str] | None = None
    updates: Positive | None = None


class SweepFile(msgspec.Struct, forbid_unknown_fields=True):
    sets: Annotated[list[str], msgspec.Meta(min_length=1)]
    seeds: Annotated[list[int], msgspec.Meta(min_length=1)] = msgspec.field(default_factory=lambda: [1, 2, 3])
    title: str = ""
    preset: Literal["paper", "none"] = "none"
    search: list[str] | None = None
    transfer: bool = False
    baselines: list[str] = []
    quoted: str | None = None
    attempt: Positive = 1
    parallel: Positive | None = None
    settings: dict[str, Any] = {}
    vary: dict[str, Any] = {}
    set: dict[str, dict[str, Any]] = {}
    coop: CoOpTable = msgspec.field(default_factory=CoOpTable)
    slurm: dict[str, Any] | None = None


def read_sweep_file(path: Path) -> SweepFile:
    """Its errors leave out the file's name, which the caller adds."""
    document = _document(path, ())
    _only(document, (*SweepFile.__struct_fields__, "extends"), "it")
    try:
        file = msgspec.convert(document, SweepFile)
    except msgspec.ValidationError as error:
        raise UserError(f"{str(error).replace('$.', '')}.") from None
    _only(file.baselines, BASELINES, "`baselines`")
    _only(file.search or (), file.sets, "`search`")
    _only(file.coop.sets or (), file.sets, "[coop]")
    _only(file.settings, _SETTINGS, "[settings]")
    _only(file.vary, _SETTINGS, "[vary]")
    lists = {"sets": file.sets, "seeds": file.seeds, "baselines": file.baselines} | file.vary
    for name, values in lists.items():
        if not isinstance(values, list) or (name in file.vary and not values):
            raise UserError(f"[vary] {name} is no list of values; write them in brackets.")
        if twice := [value for value in values if values.count(value) > 1]:
            raise UserError(f"{name} lists {twice[0]!r} twice.")
    for name, table in file.set.items():
        _only(table, (*_SETTINGS, "path", "template"), f"[set.{name}]")
    varied = ({name: value} for name, values in file.vary.items() for value in values)
    for table in (file.settings, *file.set.values(), *varied):
        for name, value in table.items():
            if (isinstance(value, bool) and not is_switch(name)) or not isinstance(value, Value):
                raise UserError(f"{name} is {value!r}; give one text or number. Lists go under [vary].")
    return file


def _document(path: Path, extending: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in extending:
        raise UserError(f"{path.name} extends itself.")
    try:
        own = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path.name if extending else 'it'} is not valid TOML: {error}.") from None
    sets = own.get("set")
    for table in (own.get("settings"), own.get("vary"), *(sets.values() if isinstance(sets, dict) else ())):
        _with_underscores(table if isinstance(table, dict) else {})
    if "extends" not in own:
        return own
    return _merged(_document(path.parent / str(own.pop("extends")), (*extending, path.resolve())), own)


def _with_underscores(table: dict[str, Any]) -> None:
    """A setting may be spelled as its flag is, as in `val-shots`."""
    for key in list(table):
        value, name = table.pop(key), key.replace("-", "_")
        if name in table:
            raise UserError(f"{printable(key)} is given twice, with a hyphen and with an underscore.")
        table[name] = value


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    tables = [key for key in own if isinstance(own[key], dict) and isinstance(base.get(key), dict)]
    return base | own | {key: _merged(base[key], own[key]) for key in tables}


def _only(names: Iterable[str], allowed: Collection[str], what: str) -> None:
    for name in names:
        if name not in allowed:
            raise UserError(f'{what} has "{printable(name)}", which is none of {", ".join(allowed)}.')
