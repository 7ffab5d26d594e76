"""Turns a sweep file into jobs, and finds its mistakes before any job starts."""

import itertools
import os
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from ipo_tui.data.readers.coop import known_set, meant_set, set_at
from ipo_tui.data.spelling import printable
from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.experiments.downloads import download_if_missing
from ipo_tui.experiments.jobs import BASELINES, FIXED, Inputs, JobResult, SweepJob
from ipo_tui.experiments.quoted import Quoted, read_quoted
from ipo_tui.kinds import Feature, Kind, kind_of
from ipo_tui.paths import typed_path
from ipo_tui.plugins import allow
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.sets import CLASS
from ipo_tui.prompts.text import mend
from ipo_tui.run.creation import anchored
from ipo_tui.run.options import PAPER, as_text, with_options
from ipo_tui.settings import HELP, SCORING, Settings, is_switch

Value = str | int | float
Positive = Annotated[int, msgspec.Meta(ge=1)]
_SETTINGS = [name for name in HELP if name != "seed"]
_OF_THE_CONTROL = ("steps", "candidates", "score")  # what the random search shares with the loop
_IN_THE_NAME = ("strategy", "proposer")  # of a search's row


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
    """Reads and checks a sweep file. The caller adds the file's name to any `UserError`."""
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
        _only(table, (*_SETTINGS, "path", "template", "descriptions"), f"[set.{name}]")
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
    """Respells keys such as `val-shots` with underscores, in place."""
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


@dataclass(frozen=True)
class Planned:
    job: SweepJob
    variant: str  # the varied settings that bear on the job, such as "history 0"
    sets: tuple[str, ...]  # its own, and then its targets

    def results(self) -> list[tuple[str, JobResult]]:
        """The job's results, each with its set's name. An unfinished job has none."""
        return list(zip(self.sets, self.job.results(), strict=False))


@dataclass(frozen=True)
class Sweep:
    file: SweepFile
    planned: tuple[Planned, ...]
    quoted: tuple[Quoted, ...]

    @property
    def metric(self) -> str:
        return self.planned[0].job.settings.metric

    @property
    def jobs(self) -> list[SweepJob]:
        return list({each.job.name: each.job for each in self.planned}.values())


def plan(
    path: Path, flags: Mapping[str, str], note: Callable[[str], None] | None, progress: Progress = silent
) -> Sweep:
    """The jobs of the sweep file at `path`, with every set listed and hashed.

    `flags` override the file's settings. If `note` is given, missing sets are downloaded and it is told so.
    """
    flagged = anchored(with_options(Settings(""), flags))  # before the change of directory below
    flags = {name: as_text(getattr(flagged, name)) for name in flags}
    try:
        file = read_sweep_file(path)
        with chdir(path.parent):
            quoted = read_quoted(typed_path(file.quoted), file.sets) if file.quoted else []
            drafts = list(dict.fromkeys(_Planner(file, flags, note).planned()))
        digest = cache(Inputs(progress).digest)
        planned = tuple(replace(each, job=_with_inputs(each.job, digest)) for each in drafts)
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from None
    if not planned:
        raise UserError(f"{path.name} has no job; give it a set to search, or a baseline.")
    return Sweep(file, planned, tuple(quoted))


class _Planner:
    def __init__(self, file: SweepFile, flags: Mapping[str, str], note: Callable[[str], None] | None) -> None:
        self._file, self._flags = file, flags
        self._tables = {name: {k: str(v) for k, v in file.set.get(name, {}).items()} for name in file.sets}
        if stray := [name for name in file.set if name not in file.sets and not known_set(name)]:
            raise UserError(f"[set.{stray[0]}] describes none of `sets`; add it there, or mend its name.")
        varied = {name: values for name, values in file.vary.items() if name not in flags}
        self._variants = [
            dict(zip(varied, map(str, values), strict=True)) for values in itertools.product(*varied.values())
        ]
        self._templates = {name: table.pop("template", None) for name, table in self._tables.items()}
        self._descriptions = {name: table.pop("descriptions", None) for name, table in self._tables.items()}
        for table in (file.settings, *self._tables.values(), *self._variants):
            allow({key: str(value) for key, value in table.items() if key not in flags})
        for name, template in self._templates.items():
            if template and CLASS not in mend(template):
                raise UserError(f"the template of {name} has no {CLASS}; put it where the class's name goes.")
        paths = {name: table.pop("path", name) for name, table in self._tables.items()}
        every = itertools.product(file.sets, self._variants, file.seeds)
        kinds = {kind_of(self._settings(*each).metric) for each in every}
        _check_kinds(kinds, file)  # fails before a long download
        for name, path in paths.items():
            if not meant_set(path) and not os.path.lexists(typed_path(path)):
                raise UserError(
                    f'"{path}" is neither a known set nor a path; mend it, or give [set.{name}] a path.'
                )
        for name, path in paths.items():
            if note:
                download_if_missing(path, note)
            self._tables[name]["dataset"] = path

    def planned(self) -> Iterator[Planned]:
        file = self._file
        searched = file.sets if file.search is None else file.search
        learned = searched if file.coop.sets is None else file.coop.sets
        fixed = tuple(each for each in file.baselines if each in FIXED)
        for seed, name in itertools.product(file.seeds, file.sets):
            sets = (name, *(each for each in file.sets if each != name and file.transfer))
            searches = []
            for variant in self._variants:
                own, *others = (self._settings(each, variant, seed) for each in sets)
                scoring, *targets = map(_for_scoring, (own, *others))
                label = _label({key: text for key, text in variant.items() if key in SCORING})
                if fixed:
                    template = self._template(name, own)
                    yield Planned(
                        SweepJob("baselines", scoring, file.attempt, fixed, template), label, (name,)
                    )
                if "descriptions" in file.baselines:
                    job = SweepJob("descriptions", self._described(name, scoring), file.attempt)
                    yield Planned(job, label, (name,))
                if "random-search" in file.baselines and name in searched:
                    kept = {key: getattr(own, key) for key in _OF_THE_CONTROL}
                    control = replace(scoring, proposer="random", patience=0, **kept)
                    varied = {key: text for key, text in variant.items() if key in (*SCORING, *kept)}
                    yield Planned(
                        SweepJob("search", control, file.attempt, targets=(*targets,)), _label(varied), sets
                    )
                if "coop" in file.baselines and name in learned:
                    job = SweepJob(
                        "coop", scoring, file.attempt, updates=file.coop.updates, targets=(*targets,)
                    )
                    yield Planned(job, label, sets)
                if name in searched:
                    label = _label({key: text for key, text in variant.items() if key not in _IN_THE_NAME})
                    job = SweepJob("search", own, file.attempt, targets=(*targets,))
                    searches.append(Planned(job, label, sets))
            yield from searches

    def _settings(self, name: str, variant: Mapping[str, str], seed: int) -> Settings:
        preset = PAPER if self._file.preset == "paper" else {}
        shared = {key: str(value) for key, value in self._file.settings.items()}
        options = {**preset, **shared, **self._tables[name], **variant, **self._flags}
        settings = anchored(with_options(Settings("", seed=seed), options))
        if settings.device not in ("auto", "cpu", "cuda", "mps"):
            raise UserError(
                f"device is {settings.device!r}; give auto, cpu, cuda or mps, and choose GPUs with "
                "CUDA_VISIBLE_DEVICES."
            )
        return settings

    def _described(self, name: str, settings: Settings) -> Settings:
        """The settings of the `descriptions` baseline, whose file the searches do not see."""
        if file := self._descriptions[name]:
            return with_options(settings, {"classes": file})
        if not settings.classes:
            raise UserError(f'{name} has no descriptions; give [set."{name}"] a file as `descriptions`.')
        return settings

    def _template(self, name: str, settings: Settings) -> str | None:
        known = set_at(Path(settings.dataset))
        template = self._templates[name] or (known.template if known else None)
        if template is None and "hand-written" in self._file.baselines:
            raise UserError(f'{name} has no hand-written template; give [set."{name}"] a template.')
        return template and mend(template)


def _check_kinds(kinds: set[Kind], file: SweepFile) -> None:
    if len(kinds) > 1:
        raise UserError("accuracy and mIoU cannot share a table; give each `kind` a sweep of its own.")
    for kind, name in itertools.product(kinds, file.baselines):
        if name in ("linear-head", "descriptions", "coop"):
            kind.require(Feature.ONE_LABEL, f"The baseline {name}")


def _with_inputs(job: SweepJob, digest: Callable[[Settings], str]) -> SweepJob:
    return replace(job, inputs=tuple(map(digest, (job.settings, *job.targets))))


def _for_scoring(settings: Settings) -> Settings:
    """The settings without those that only a search reads, so that searches share their baselines."""
    kept = {name: getattr(settings, name) for name in SCORING}
    idle = Settings(settings.dataset, llm="none", captioner="none", strategy="ipo", steps=0, residual=False)
    return replace(idle, **kept)


def _label(variant: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {text}" for name, text in variant.items())
