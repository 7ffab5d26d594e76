"""The manifest that a run exports: its columns and cells, and how it is read back.

Unlike other tables, a run's manifest is read exactly, with no guessing or tidying.
"""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from ipo_tui.data.catalog import Catalog, CatalogEntry, Mark, RunManifest, split_named
from ipo_tui.data.crops import crop_path, file_and_box, file_of
from ipo_tui.data.edits import path_within
from ipo_tui.data.labels import LabelIndex, readable_names, typed_key
from ipo_tui.data.readers.grids import collected
from ipo_tui.data.readers.locator import Locator, none_found
from ipo_tui.data.selection import Skipped
from ipo_tui.data.spelling import counted, natural, printable, some
from ipo_tui.data.tags import parse_tags, with_tags
from ipo_tui.data.text_files import DELIMITERS, Row, load_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import ClassName

COLUMNS = ("path", "label", "split", "group", "marks", "excluded_label", "excluded_split", "run_facts")

_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)(\s*[-=+@]|\t)")  # a label such as -1 is no formula
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class RunFacts(msgspec.Struct, tag="run", tag_field="about", omit_defaults=True):
    root: str
    classes: int
    thresholds: tuple[float, float] | None = None  # where a person set them
    unlisted: int = 0  # unused images that were no longer found when the manifest was written
    tagged: bool = False  # a label is a set of tags

    def __post_init__(self) -> None:
        if self.thresholds and not (0 < self.thresholds[0] <= 1 and 0 <= self.thresholds[1] <= 1):
            raise ValueError("a threshold is not between 0 and 1")


class ClassFacts(msgspec.Struct, tag="class", tag_field="about", omit_defaults=True):
    number: int
    label: str
    name: str
    descriptions: tuple[str, ...] = ()
    without_images: bool = False
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None  # of a tag, where a person set it


def to_cell(text: str) -> str:
    """The text as a cell that no spreadsheet or terminal executes. `from_cell` reverses this exactly."""
    cell = f"'{text}" if _FORMULA.match(text) else text
    return cell if from_cell(cell) == text and not _CONTROLS.search(text) else json.dumps(text)


def from_cell(cell: str) -> str:
    if cell.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(cell))
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def is_run_manifest(file: Path) -> bool:
    """Whether the file has a run manifest's header, in any encoding that a spreadsheet saves."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                header = opened.readline(2048).replace(b"\0", b"")
            return b"run_facts" in header and b"{" not in header
    return False


def read_run_manifest(source: Path, progress: Progress) -> Catalog:
    """The manifest's catalog, whose entries are the images that are labelled and not excluded."""
    text, encoding_warnings = load_text(source)
    rows = collected(source, _rows(source, text), progress)
    facts = [_facts(source, line, cells[-1]) for line, cells in rows if cells[-1]]
    run = next((each for each in facts if isinstance(each, RunFacts)), None)
    defined = {each.label: each for each in facts if isinstance(each, ClassFacts)}
    is_whole = run is not None and len(defined) >= run.classes
    root, images, marks, skipped, warnings = _images(source, rows, run, progress)

    if run and run.tagged:
        images = _with_tags(images, [ClassName(label, label) for label in defined])
    else:
        spelled = _spellings({each.label for each in images} - {""}, list(defined) if is_whole else [])
        images = [each._replace(label=spelled.get(each.label, "")) for each in images]
    classes = _classes(sorted(defined.values(), key=lambda each: each.number), images)
    if not is_whole:
        warnings.append(
            f"{source.name} has lost cells of its column run_facts, which holds the thresholds and the "
            "classes' order, names and descriptions. To leave an image out, mark it excluded."
        )
    elif new := [each.label for each in classes if each.label not in defined]:
        warnings.append(f"These labels are new to the run that {source.name} is from: {some(new)}.")
    if run and run.unlisted:
        warnings.append(
            f"{source.name} lacks {counted(run.unlisted, 'image')} that its run left unused, and that its "
            "data no longer held when it was written."
        )
    excluded = marks[Mark.EXCLUDED]
    thresholds = tuple((x.label, x.threshold) for x in defined.values() if x.threshold is not None)
    aside = [each for each in images if not each.label or each.path in excluded]
    skipped += (Skipped(x.path, "excluded" if x.path in excluded else "no label") for x in aside)
    return Catalog(
        source.stem,
        root,
        [each.label for each in classes],
        [each for each in images if each.label and each.path not in excluded],
        skipped,
        [*encoding_warnings, *warnings],
        run=RunManifest(tuple(classes), images, aside, marks, run.thresholds if run else None, thresholds),
    )


def _rows(source: Path, text: str) -> Iterator[Row]:
    """The rows, with their cells in the order of `COLUMNS`. A missing column gives empty cells."""
    delimiter = max(DELIMITERS, key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
    try:
        header = next(reader)
        if lacking := [name for name in COLUMNS[:2] if name not in header]:
            raise UserError(f"{source.name} has no column {some(lacking)}; export it again.")
        for cells in reader:
            if any(cells[len(header) :]):
                raise csv.Error(f"{len(cells)} cells for {len(header)} columns")
            if cells != header:
                named = dict(zip(header, cells, strict=False))
                yield reader.line_num, [from_cell(named.get(name, "")) for name in COLUMNS]
    except csv.Error as error:
        raise UserError(
            f"{source.name}, line {reader.line_num} is not valid CSV ({error}); check its quotes."
        ) from None


def _facts(source: Path, line: int, cell: str) -> RunFacts | ClassFacts:
    try:
        facts: RunFacts | ClassFacts = msgspec.json.decode(cell, type=RunFacts | ClassFacts)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UserError(
            f"{source.name}, line {line} has run_facts that cannot be read ({error}); export it again."
        ) from None
    return facts


def _images(
    source: Path, rows: Sequence[Row], run: RunFacts | None, progress: Progress
) -> tuple[Path, list[CatalogEntry], dict[Mark, set[str]], list[Skipped], list[str]]:
    """The root, the images that exist, the paths that have each mark, the missing images, and warnings."""
    rows = [(line, cells) for line, cells in rows if cells[0]]
    if not rows:
        raise UserError(f"{source.name} lists no images; add a row with a path and a label for each.")
    folder, paths = source.parent, [str(file_of(cells[0])) for _, cells in rows]
    # Where no file is in its place, the manifest and its images have moved.
    locator = None if any(os.path.isfile(folder / x) for x in paths) else Locator(source, paths)  # noqa: PTH113
    root = folder / run.root if run and not locator and os.path.isdir(folder / run.root) else folder  # noqa: PTH112
    images: dict[str, CatalogEntry] = {}
    marks: dict[Mark, set[str]] = {mark: set() for mark in Mark}
    skipped = []
    for done, (line, (written, label, side, group, words, own_label, own_side, _)) in enumerate(rows):
        if done % 1000 == 0:
            progress("Finding files", done, len(rows))
        where, label, side = f"{source.name}, line {line}", label or own_label, (side or own_side).strip()
        if not (split := split_named(side)) and side:
            raise UserError(
                f'{where} has the split "{printable(side)}"; write train, val or test, or leave it empty.'
            )
        if unknown := sorted(set(words.split()) - set(Mark)):
            raise UserError(f"{where} has the mark {some(unknown)}; write some of {' '.join(Mark)}.")
        file, box = file_and_box(written)
        found = locator.find(str(file), split, label) if locator else str(file)
        if not found or not os.path.isfile(folder / found):  # noqa: PTH113 (never raises)
            skipped.append(Skipped(written, "no such file"))
            continue
        entry = CatalogEntry(
            path_within(root, folder / (crop_path(found, box) if box else found)), label, split, group
        )
        if images.setdefault(entry.path, entry) != entry:
            raise UserError(f"{where} lists {printable(written)} again, and differently; keep one row.")
        for word in words.split():
            marks[Mark(word)].add(entry.path)
    if not images:
        raise none_found(source, paths[0])
    moved = locator.moved if locator else None
    warnings = [f"The paths in {source.name} are from elsewhere: {moved}."] if moved else []
    return root, list(images.values()), marks, skipped, warnings


def _with_tags(images: Sequence[CatalogEntry], defined: Sequence[ClassName]) -> list[CatalogEntry]:
    """The images with their labels read as sets of tags."""
    index = LabelIndex(defined)
    names = {each.path: parse_tags(each.label, index) for each in images if each.label}
    labelled = Catalog("", Path(), [], [each for each in images if each.label])
    entries = {each.path: each for each in with_tags(labelled, names).entries}
    return [entries.get(each.path, each) for each in images]


def _spellings(labels: set[str], defined: Sequence[str]) -> dict[str, str]:
    """Each label's class. A respelled label, such as `7` for `007`, maps to the defined one."""
    alike: dict[str, list[str]] = {}
    for label in defined:
        alike.setdefault(typed_key(label), []).append(label)
    return {label: own[0] if len(own := alike.get(typed_key(label), [])) == 1 else label for label in labels}


def _classes(defined: Sequence[ClassFacts], images: Sequence[CatalogEntry]) -> list[ClassName]:
    """The defined and the new classes. One that lost all its images goes, unless some image has no label."""
    labels = {label for each in images for label in (each.tags.present if each.tags else [each.label])}
    kept = [x for x in defined if x.label in labels or x.without_images or "" in labels]
    new = sorted(labels - {"", *(each.label for each in kept)}, key=natural)
    names = readable_names([*(each.label for each in kept), *new])[len(kept) :]
    return [
        *(ClassName(each.label, each.name, each.descriptions) for each in kept),
        *(ClassName(*pair) for pair in zip(new, names, strict=True)),
    ]
