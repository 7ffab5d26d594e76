"""Reads CoOp's layout: a folder of images beside a `split_*.json` that lists them."""

import re
from collections import Counter
from pathlib import Path

import msgspec

from ipo_tui.datasets import limits
from ipo_tui.datasets.catalog import Catalog, Entry, Split
from ipo_tui.datasets.files import too_many_files
from ipo_tui.datasets.readers.known import DOWNLOADED_SPLIT
from ipo_tui.datasets.readers.locator import Locator, none_found
from ipo_tui.datasets.selection import Skipped
from ipo_tui.datasets.spelling import printable
from ipo_tui.datasets.text_files import load_text, read_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

Rows = list[tuple[str, int, str]]


class _SplitFile(msgspec.Struct):
    train: Rows
    test: Rows
    val: Rows = []


def is_split_file(name: str) -> bool:
    return name.lower().startswith("split_") and name.lower().endswith(".json")


def has_coop_form(source: Path) -> bool:
    return is_split_file(source.name) or bool(re.search(r'"train"\s*:\s*\[\s*\[', read_text(source)))


def read_coop(source: Path, progress: Progress) -> Catalog:
    text, warnings = load_text(source)
    try:
        listed = msgspec.json.decode(text, type=_SplitFile, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(
            f"{source.name} is not a CoOp split file ({error}); "
            'write {"train": [[path, label number, class name], …], "val": …, "test": …}.'
        ) from None
    catalog = listed_catalog(
        source, {"train": listed.train, "val": listed.val, "test": listed.test}, progress
    )
    catalog.warnings.extend(warnings)
    if source.name == DOWNLOADED_SPLIT:
        catalog.warnings.append("The split is not CoOp's, so figures do not compare with published ones.")
    return catalog


def listed_catalog(source: Path, splits: dict[Split, Rows], progress: Progress) -> Catalog:
    """A row is a path, a label number and a class name."""
    rows = [(split, *row) for split, part in splits.items() for row in part]
    if not rows:
        raise UserError(f"{source.name} lists no images; give a split file that does.")
    if len(rows) > limits.MAX_IMAGES:
        raise too_many_files(source)
    names = _names(source, {(number, name) for _, _, number, name in rows})
    # A label is the class's name. Where one repeats, as in ImageNet, the number tells them apart.
    uses = Counter(names.values())
    labels = {number: name if uses[name] == 1 else f"{name} #{number}" for number, name in names.items()}
    locator = Locator(source, [row[1] for row in rows])
    entries, skipped = [], []
    for done, (split, path, number, _) in enumerate(rows):
        if done % 1000 == 0:
            progress("Finding files", done, len(rows))
        if found := locator.find(path, split):
            entries.append(Entry(found, labels[number], split))
        else:
            skipped.append(Skipped(path, "no such file"))
    if not entries:
        raise none_found(source, rows[0][1])
    # Published figures use these names as they stand, with only underscores read as spaces.
    published = [name.replace("_", " ") for name in names.values()]
    root = source.parent
    return Catalog(root.resolve().name, root, list(labels.values()), entries, skipped, coop_names=published)


def _names(source: Path, pairs: set[tuple[int, str]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for number, name in sorted(pairs):
        if names.setdefault(number, name) != name:
            raise UserError(
                f'{source.name} calls label {number} both "{printable(names[number])}" '
                f'and "{printable(name)}"; give each label one name.'
            )
    return names
