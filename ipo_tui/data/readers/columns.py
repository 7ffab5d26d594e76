"""Tells what a manifest's columns hold: by a flag, by their names, or else by their values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.data.catalog import Hints, Split, split_in, split_named, words_of
from ipo_tui.data.files import is_image_name
from ipo_tui.data.readers.grids import SEVERAL, Grid, NotAManifest
from ipo_tui.data.readers.locator import Disk, Locator, is_address, none_found
from ipo_tui.data.readers.objects import may_name_objects, names_objects
from ipo_tui.data.spelling import loose, printable, some
from ipo_tui.data.text_files import Column, column_places
from ipo_tui.errors import UserError

_COLUMNS = (
    Column("path", "(file|image|img)(path|file|name|filename)?s?|paths"),
    Column("label", "labels|class|classname|category|choices?"),
    Column("split", "set|subset|partition"),
    Column("group", "groups|groupid"),
)
_ON, _OFF = {"1", "1.0", "true", "yes", "x"}, {"0", "0.0", "false", "no", "nan", ""}
_MINUS, _UNSURE = {"-1", "-1.0"}, {"?", "u", "uncertain", "unsure", "unknown"}
_HELD_OUT = re.compile("holdout|heldout|eval(uation)?")
UNCERTAIN = f"{SEVERAL}?{SEVERAL}"  # in a label, before the classes that are marked as uncertain
_MOSTLY = 0.9
_FEW_ROWS = 10  # in a table so short, each label may well occur only once


class NoLabelColumn(NotAManifest):
    pass


@dataclass(frozen=True)
class LabelColumns:
    places: list[int]  # several where each class has a column of 0 and 1
    names: list[str]
    guessed: bool = False
    unsure: frozenset[str] = frozenset()  # the flags that say neither yes nor no

    def of(self, cells: list[str]) -> str:
        if len(self.places) == 1:
            return cells[self.places[0]]
        marked = list(zip(self.names, (cells[place].lower() for place in self.places), strict=True))
        on, unsure = (SEVERAL.join(name for name, x in marked if x in each) for each in (_ON, self.unsure))
        return on + UNCERTAIN + unsure if unsure else on


@dataclass(frozen=True)
class SplitColumns:
    places: list[int]  # none, one that names the splits, or a column of 0 and 1 for each of `flags`
    flags: tuple[Split, ...] = ()

    def of(self, cells: list[str], where: str) -> Split | None:
        """The split of a row, or None if its cells are empty. `where` names the row in an error."""
        words = [cells[place] for place in self.places]
        if not any(words) and len(self.flags) != 1:
            return None
        if self.flags:
            rest: Split = "train" if "train" not in self.flags else "val" if "test" in self.flags else "test"
            return next((x for x, word in zip(self.flags, words, strict=True) if word.lower() in _ON), rest)
        if split := split_in(words[0]) or split_named(words[0]):
            return split
        raise UserError(
            f'{where} has the split "{printable(words[0])}"; write train, val or test, or leave it empty.'
        )


def known_names(cells: list[str], hints: Hints) -> int:
    """How many of the image column and the label column a row names."""
    if any(is_image_name(cell) or cell.isdigit() for cell in cells[:1]):
        return 0
    places, keys = column_places(cells, _COLUMNS), {loose(cell) for cell in cells if not cell.isdigit()}
    given = {"path": hints.image_column, "label": hints.label_column}
    return sum(bool(places[column] or (name and loose(name) in keys)) for column, name in given.items())


def image_column(source: Path, grid: Grid, disk: Disk, hints: Hints) -> tuple[int, Locator]:
    """The column that names most existing files, and its locator.

    File names take precedence over ids, since any column of numbers may match those.
    """
    named = [_given(source, grid, "--image-column", hints.image_column)] if hints.image_column else []
    named = named or _named(grid, "path")
    header_rows = [] if grid.header_line is None else [grid.header]  # the header may be a row of data
    rows = header_rows + [cells for _, cells in grid.rows]
    if not grid.rows and not (rows and any(map(is_image_name, grid.header))):
        raise NotAManifest(f"{source.name} lists no images; add a row with a path and a label for each.")

    def paths(place: int) -> list[str]:
        return [path for cells in rows for path in cells[place].split(SEVERAL) if path]

    def rank(place: int, locator: Locator) -> tuple[bool, bool, float]:
        values = paths(place)
        return is_image_name(values[-1]), len(set(values)) > len(values) / 2, round(locator.share, 1)

    for places in [named] if hints.image_column else [named, range(len(grid.header))]:
        locators = {place: Locator(source, paths(place), disk) for place in places}
        ranks = {place: rank(place, locator) for place, locator in locators.items() if locator.share}
        best = [place for place in ranks if ranks[place] == max(ranks.values())]
        if len(best) > 1 and len({locators[place].find(paths(place)[-1]) for place in best}) > 1:
            raise UserError(
                f"The columns {_titles(grid, best)} of {source.name} each name files that exist; "
                "choose one with --image-column."
            )
        if best:
            return best[0], locators[best[0]]
    examples = (path for place in named for path in paths(place)[len(header_rows) :])
    others = (path for cell in rows[-1] for path in cell.split(SEVERAL))
    if example := next(examples, None) or next(
        (x for x in others if is_image_name(x) or is_address(x)), None
    ):
        raise none_found(source, example)
    raise NotAManifest(
        f'No column of {source.name} names images in {disk.root}; it starts with "'
        f'{printable(", ".join(grid.header))}". Give it the columns path and label.'
    )


def split_column(source: Path, grid: Grid, hints: Hints) -> SplitColumns:
    """The column that is named for the split, or holds names of splits, or else flags such as `is_valid`."""
    if (named := _only(source, grid, "split")) is not None:
        return SplitColumns([named])
    if hints.label_column:
        labels = [_given(source, grid, "--label-column", hints.label_column)]
    else:
        labels = _named(grid, "label")
    flags: dict[int, Split] = {}
    for place, name in enumerate(grid.header):
        if place in labels:
            continue
        counts = Counter(cells[place] for _, cells in grid.rows)
        if _are_splits(set(counts), len(grid.header) > 2):
            return SplitColumns([place])
        # Without `is`, a column `train` may be that of a class, unless another holds the labels.
        words = words_of(name.rpartition(".")[2])
        split = split_in(" ".join(words))
        if split and (words[0] in ("is", "in", "for") or (labels and len(words) == 1)):
            on = sum(count for word, count in counts.items() if word.lower() in _ON)
            # An `is_valid` that is set for most images means "usable", and not "validation".
            most = len(grid.rows) / 2 if split == "val" else len(grid.rows) - 1
            if {word.lower() for word in counts} <= _ON | _OFF and 0 < on <= most:
                flags[place] = split
    return SplitColumns(list(flags), tuple(flags.values()))


def _are_splits(values: set[str], may_be_one: bool) -> bool:
    """Whether a column's values all name splits, or are `train` beside a name for held-out images."""
    values = values - {""}
    if not values or len(values) > _FEW_ROWS or any(is_image_name(x) or "/" in x for x in values):
        return False
    if all(map(split_named, values)):
        return may_be_one or len(values) > 1
    held_out = any(split_in(x) in ("val", "test") or _HELD_OUT.fullmatch(loose(x)) for x in values)
    return may_be_one and held_out and "train" in map(split_named, values)


def object_columns(grid: Grid, taken: Sequence[int | None]) -> list[int]:
    """The columns, besides those `taken`, that may say which object an image shows."""
    free = (place for place in range(len(grid.header)) if place not in taken)
    return [p for p in free if may_name_objects(grid.header[p], {cells[p] for _, cells in grid.rows})]


def group_column(source: Path, grid: Grid) -> int | None:
    return _only(source, grid, "group")


def label_columns(source: Path, grid: Grid, taken: Sequence[int | None], hints: Hints) -> LabelColumns:
    """The column with the labels, or a column for each class. `taken` columns hold something else."""

    def chosen(places: list[int], guessed: bool = False) -> LabelColumns:
        return LabelColumns(places, [grid.header[place] for place in places], guessed)

    if hints.label_column:
        return chosen([_given(source, grid, "--label-column", hints.label_column)])
    if candidates := [place for place in _named(grid, "label") if place not in taken]:
        if len(candidates) == 1:
            return chosen(candidates)
    else:
        free = (place for place in range(len(grid.header)) if place not in taken)
        values = {place: own for place in free if (own := {cells[place] for _, cells in grid.rows}) != {""}}
        words = {place: {each.lower() for each in own} for place, own in values.items()}
        flags = [place for place, own in words.items() if own <= _ON | _OFF | _MINUS | _UNSURE]
        candidates = [place for place, own in values.items() if _may_be_labels(own, len(grid.rows))]
        # The ids of objects are the labels only where nothing else may be.
        candidates = [p for p in candidates if not names_objects(grid.header[p], values[p])] or candidates
        if len(flags) > 1 and not grid.numbered and _is_one_hot(grid, flags, candidates):
            # Beside 0 or an empty cell, -1 is a third answer. Alone beside 1, it is the no.
            has_no = any(words[place] & _OFF for place in flags)
            return replace(chosen(flags), unsure=frozenset(_UNSURE | _MINUS if has_no else _UNSURE))
        if not candidates and (listed := [p for p in values if loose(grid.header[p]) in ("tags", "genres")]):
            return chosen(listed[:1])  # sets of tags need not repeat
        only = candidates or list(values)
        if len(only) == 1 and not _FEW_ROWS < len(grid.rows) == len(values[only[0]]):  # else captions or ids
            return chosen(only, guessed=len(values) > 1 or not grid.numbered)
    if candidates:
        raise UserError(
            f"The columns {_titles(grid, candidates)} of {source.name} may each hold the labels; "
            "choose one with --label-column."
        )
    raise NoLabelColumn(
        f"{source.name} has no column of labels among {some(grid.header, 10)}; "
        "add one, or give --label-column."
    )


def _may_be_labels(values: set[str], rows: int) -> bool:
    """Whether a column's values repeat, vary, and are no measurements."""
    return 1 < len(values - {""}) <= rows / 2 and not any(
        re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", x) for x in values
    )


def _is_one_hot(grid: Grid, flags: list[int], candidates: list[int]) -> bool:
    single = sum(sum(cells[place].lower() in _ON for place in flags) == 1 for _, cells in grid.rows)
    # A few other columns, such as a patient's sex and age, do not outweigh many flags.
    return 3 * len(set(candidates) - set(flags)) < len(flags) or single >= _MOSTLY * len(grid.rows)


def _named(grid: Grid, column: str) -> list[int]:
    """The places of a known column. Nested names such as `data.image` count only if no plain name fits."""
    nested = [name.rpartition(".")[2] for name in grid.header]
    return column_places(grid.header, _COLUMNS)[column] or column_places(nested, _COLUMNS)[column]


def _only(source: Path, grid: Grid, column: str) -> int | None:
    if len(places := _named(grid, column)) > 1:
        raise UserError(f"{source.name} has the columns {_titles(grid, places)}; name exactly one {column}.")
    return places[0] if places else None


def _given(source: Path, grid: Grid, flag: str, name: str) -> int:
    """The place of the column that a flag gives by name, or by its number from 1."""
    for spelling in (str, loose, lambda title: loose(title.rpartition(".")[2])):
        places = [place for place, title in enumerate(grid.header) if spelling(title) == spelling(name)]
        if len(places) == 1:
            return places[0]
    if name.isdecimal() and 1 <= int(name) <= len(grid.header):
        return int(name) - 1
    raise NoLabelColumn(
        f'{flag} is "{printable(name)}"; choose one of {source.name}\'s: {some(grid.header, 20)}.'
    )


def _titles(grid: Grid, places: list[int]) -> str:
    return some([grid.header[place] or str(place + 1) for place in places], 10)
