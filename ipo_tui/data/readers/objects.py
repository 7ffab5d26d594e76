"""Finds the images that show one object, such as a patient or a part, so that no split divides them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import median_high, median_low

from ipo_tui.data.catalog import Catalog, CatalogEntry, words_of
from ipo_tui.data.labels import means_no_label
from ipo_tui.data.spelling import composed, counted, plain_number, some

Clues = dict[str, dict[str, str]]  # for each column that may name objects, the value of each image's path

SUBFOLDER, _IN_PATH = "subfolder", "object in the path"

_OBJECTS = (
    "patient|lesion|subject|specimen|participant|individual|person|case|study|exam|slide|video|serial"
    "|sequence|series|session|object|part|item|product|animal|plant|leaf|wafer|lot|sample|track|scene"
)
_IDS = ("id", "ids", "uid", "uuid", "guid", "no", "nr", "num", "number", "serial", "barcode", "sku", "mrn")
# Who labelled an image, what as, and how the table is kept say nothing of what the image shows.
_NO_OBJECT = re.compile(
    r"class|label|categor|target|annotat|rater|review|worker|user|author|creat|updat|complet|project|task"
    r"|licen[cs]e|fold$|split|view|frame|slice|tile|patch|row|col$"
)
_NUMBERED = re.compile(
    r"(?<![a-z])(patient|lesion|subject|specimen|participant|person|slide|video)[ _-]?(?:id)?[ _-]?0*(\d+)"
)
_CODE = re.compile(r"[A-Za-z]+[-_ ]?\d[\w-]*")
_FEW = 8  # a class with fewer images may well show only one object
_UNKNOWN = {"", "-1", "unknown", "none"}


def names_objects(column: str, values: Collection[str]) -> bool:
    """Whether a column surely identifies objects: `patient_id`, or `lesion` with numbers as values."""
    words = words_of(column.rpartition(".")[2])
    if not re.fullmatch(rf"({_OBJECTS})s?({'|'.join(_IDS)})?|.*instanceuid", "".join(words[-2:])):
        return bool(words) and words[0] == "patient" and words[1:] == ["name"]
    has_numbers = all(re.search(r"\d", value) for value in values if _known(value))
    return words[-1].endswith(_IDS) or words == ["patient"] or has_numbers


def may_name_objects(column: str, values: Collection[str]) -> bool:
    """Whether a column may identify objects, going by its name or by values such as `P_017`."""
    if names_objects(column, values):
        return True
    if any(map(_NO_OBJECT.match, words_of(column))):
        return False
    return _is_id(column) or all(_CODE.fullmatch(value) for value in values if _known(value))


def grouped(catalog: Catalog, clues: Clues) -> Catalog:
    """The catalog with one group for the images that a plausible clue links, unless it has groups."""
    entries = catalog.entries
    if any(entry.group for entry in entries):
        return catalog
    named = {label for label in catalog.labels if _NUMBERED.search(label.lower())}  # there the class is meant
    matches = (
        (each.path, _NUMBERED.search(each.path.lower())) for each in entries if each.label not in named
    )
    in_paths = {path: "".join(match.groups()) for path, match in matches if match}
    columns = {
        name: [_key(own.get(entry.path, "")) for entry in entries]
        for name, own in {**clues, _IN_PATH: in_paths}.items()
        if own
    }
    groups = [""] * len(entries)
    used: list[str] = []
    # From the finest on, so that a study that is numbered within its patient cannot link all patients.
    for name in sorted(columns, key=lambda name: -len(set(columns[name]))):
        values = columns[name]
        linked = _linked(groups, values, f"{name} " if used else "")
        sure = name == _IN_PATH or name.lower() == "group" or names_objects(name, set(values))
        plausible = sure or name == SUBFOLDER or _is_id(name) or _keeps_to_one_class(entries, values)
        if plausible and _repeats(values) and _can_be_split(entries, linked, sure):
            groups = linked
            used.append(name)
    if not used:
        return catalog
    entries = [entry._replace(group=group) for entry, group in zip(entries, groups, strict=True)]
    return replace(catalog, entries=entries, warnings=[*catalog.warnings, *_notices(entries, used)])


def merged(clues: Sequence[Mapping[str, Mapping[str, str]]]) -> Clues:
    """The clues of several tables together."""
    whole: Clues = {}
    for each in clues:
        for name, own in each.items():
            whole.setdefault(name, {}).update(own)
    return whole


def _notices(entries: Sequence[CatalogEntry], used: list[str]) -> list[str]:
    same = f"the same {' or '.join(used)}"
    trained, tested = (
        {e.group for e in entries if (e.split == "train") is side and e.split} for side in (True, False)
    )
    if shared := sorted(trained & tested - {""}):
        return [
            f"The data's own split has images with {same} on both sides ({counted(len(shared), 'group')}: "
            f"{some(shared, 3)}), which may flatter its figures."
        ]
    return [] if tested else [f"Images with {same} stay on one side of the split."]


def _linked(groups: Sequence[str], values: Sequence[str], prefix: str) -> list[str]:
    """The groups, joined wherever their images share a value. `prefix` keeps new names apart from old."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.get(name, name)) != name:
            parents[name] = parents.get(parent, parent)
            name = parents[name]
        return name

    values = [value and prefix + value for value in values]
    for group, value in zip(groups, values, strict=True):
        if group and value and (own := root(group)) != (other := root(value)):
            parents[own] = other
    return [root(value or group) for group, value in zip(groups, values, strict=True)]


def _can_be_split(entries: Sequence[CatalogEntry], groups: Sequence[str], sure: bool) -> bool:
    """Whether the classes have enough groups to split. An image without a group counts as one.

    Most classes need two groups. If the clue is not `sure`, most need four, and all but the smallest need
    two.
    """
    units = {(entry.label, group or entry.path) for entry, group in zip(entries, groups, strict=True)}
    counts = Counter(label for label, _ in units)
    if sure:
        return median_high(counts.values()) >= 2
    images = Counter(entry.label for entry in entries)
    return median_low(counts.values()) >= 4 and all(n > 1 or images[x] < _FEW for x, n in counts.items())


def _keeps_to_one_class(entries: Sequence[CatalogEntry], values: Sequence[str]) -> bool:
    pairs = {(value, entry.label) for entry, value in zip(entries, values, strict=True) if value}
    return len(pairs) == len(dict(pairs))


def _repeats(values: Sequence[str]) -> bool:
    filled = list(filter(None, values))
    return len(set(filled)) < len(filled)


def _is_id(column: str) -> bool:
    last = "".join(words_of(column)[-1:])
    return last in _IDS or last.endswith("nummer")


def _known(value: str) -> bool:
    return value.lower() not in _UNKNOWN and not means_no_label(value)


def _key(value: str) -> str:
    return (plain_number(value) or composed(value).casefold()) if _known(value) else ""
