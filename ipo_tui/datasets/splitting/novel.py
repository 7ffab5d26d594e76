"""Reads `--novel`: which classes the search never sees."""

import csv
from collections.abc import Sequence

from ipo_tui.datasets.names import LabelIndex
from ipo_tui.datasets.spelling import counted, printable, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import ClassName


def novel_classes(
    option: str, classes: Sequence[ClassName], background: int | None = None
) -> tuple[int, ...]:
    word = option.strip().lower()
    if word in ("auto", "none", ""):
        return ()
    things = [place for place in range(len(classes)) if place != background]
    novel = set(things[(len(things) + 1) // 2 :]) if word == "half" else _named(option, classes)
    if background in novel:
        raise UserError("The background cannot be held out; take it out of --novel.")
    if len(classes) - len(novel) < 2:
        left = counted(len(classes) - len(novel), "base class")
        raise UserError(
            f"--novel {printable(option)} leaves {left} of the two needed; hold out fewer, or none."
        )
    return tuple(sorted(novel))


def _named(option: str, classes: Sequence[ClassName]) -> set[int]:
    if whole := [place for place, item in enumerate(classes) if option in (item.label, item.name)]:
        return set(whole)
    index = LabelIndex(classes)
    novel: set[int] = set()
    (names,) = csv.reader([" ".join(option.split())], skipinitialspace=True)
    for name in filter(None, map(str.strip, names)):
        if not (found := index.find(name)):
            raise UserError(
                f'--novel has "{printable(name)}", which is no class; '
                f"give half, none, or some of {some([item.label for item in classes], 10)}."
            )
        novel.update(found)
    return novel
