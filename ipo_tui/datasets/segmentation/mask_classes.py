"""What a mask's indices stand for: a class list, or Pascal VOC's classes."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ipo_tui.datasets import limits
from ipo_tui.datasets.labels import is_column_title
from ipo_tui.datasets.spelling import composed, loose, printable
from ipo_tui.datasets.text_files import read_text
from ipo_tui.errors import UserError

LIST_NAMES = ("classes.txt", "class_names.txt", "_classes.csv", "labelmap.txt")
_BORDER = 255  # ignored, unless the list gives it to a class
_IGNORED = {"ignore", "ignored", "void", "unlabeled", "unlabelled"}
_INDEX, _GAP = r"(-?[0-9]{1,5})", r"(?: ?[,:;=] ?| )"
_INDEX_FIRST, _INDEX_LAST = re.compile(rf"{_INDEX}{_GAP}(\S.*)"), re.compile(rf"(.*?\S){_GAP}{_INDEX}")
_HEADER = re.compile(r"(pixel|value|index|idx|id|class|label|name){2,4}")


@dataclass(frozen=True)
class ClassList:
    source: str  # as a message names it
    labels: dict[int, str]  # by index, in class order
    ignored: frozenset[int]


_VOC_CLASSES = (
    "background, aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, dining table, dog, "
    "horse, motorbike, person, potted plant, sheep, sofa, train, tv monitor"
)
VOC = ClassList("Pascal VOC", dict(enumerate(_VOC_CLASSES.split(", "))), frozenset({_BORDER}))


def is_background(label: str) -> bool:
    return loose(label) in ("background", "bg")


def read_class_list(file: Path) -> ClassList:
    pairs = sorted(pair for pair in _pairs(file) if pair[0] >= 0)
    labels = {index: name for index, name in pairs if loose(name) not in _IGNORED}
    for what, values in (("index", [index for index, _ in pairs]), ("class", list(labels.values()))):
        if twice := [value for value, count in Counter(values).items() if count > 1]:
            raise UserError(f"{file} lists the {what} {printable(str(twice[0]))} twice; keep one line.")
    if not 2 <= len(labels) <= limits.MAX_CLASSES or max(labels) >= 2**16:
        raise UserError(
            f"{file} must list from 2 to {limits.MAX_CLASSES:,} classes, with indices below 65,536."
        )
    return ClassList(file.name, labels, frozenset({_BORDER, *dict(pairs)} - labels.keys()))


def _pairs(file: Path) -> list[tuple[int, str]]:
    """A name on each line, counted from 0; or on every line an index and a name, in either order."""
    lines = [composed(" ".join(line.split())) for line in read_text(file).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if len(lines) > 1 and (_HEADER.fullmatch(loose(lines[0])) or is_column_title(lines[0])):
        del lines[0]
    if file.name == "labelmap.txt":  # CVAT's, with each class's colour after its name
        lines = [line.partition(":")[0] for line in lines]
    first = [
        (int(match[1]), match[2].strip('"')) for line in lines if (match := _INDEX_FIRST.fullmatch(line))
    ]
    last = {match[1]: int(match[2]) for line in lines if (match := _INDEX_LAST.fullmatch(line))}
    if len(first) == len(lines):
        return first
    if len(last) == len(lines) and {0, 1} & {*last.values()}:
        return [(index, name) for name, index in last.items()]
    if 2 * len(first) > len(lines):
        bare = next(line for line in lines if not _INDEX_FIRST.fullmatch(line))
        raise UserError(f"{file} has no index before “{printable(bare)}”; number every line.")
    return list(enumerate(lines, -1 if lines[0] == "__ignore__" else 0))  # labelme counts so
