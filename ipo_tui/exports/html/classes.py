"""Each class with its sentences, the images to show beside them, and its image counts."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from ipo_tui.datasets.selection import images_by_class
from ipo_tui.exports.sentences import Explained, explained
from ipo_tui.history.state import RunState
from ipo_tui.prompts.sets import ClassName, fill

_MOST_PICTURES = 900  # about 4 MB
_MOST_IN_A_ROW = 3
_SOURCES = {
    "human": "written by a person",
    "classes": "from the class descriptions",
    "llm": "written by a language model",
    "rival": "another class's sentence, which counts against this one",
    "vocabulary": "picked from a built-in word list",
}


@dataclass(frozen=True)
class Line:
    text: str
    source: str
    of: Explained
    pictures: tuple[str, ...]


@dataclass(frozen=True)
class Described:
    of: ClassName
    novel: bool
    lines: tuple[Line, ...]
    examples: tuple[str, ...]  # training images, for a class without sentences

    @property
    def pictures(self) -> list[str]:
        return [*self.examples, *(path for line in self.lines for path in line.pictures)]


def described_classes(state: RunState) -> list[Described]:
    """The more rows there are, the fewer pictures each has."""
    assert state.best
    sentences, shots, novel = defaultdict(list), defaultdict(list), set(state.selection.novel)
    for each in explained(state, state.best):
        sentences[each.sentence.label].append(each)
    for sample in state.selection.train:
        for label in sample.labels:
            shots[label].append(sample.path)
    rows = sum(len(sentences[each.label]) or 1 for each in state.classes)
    in_a_row = min(_MOST_PICTURES // rows, _MOST_IN_A_ROW)
    found = []
    for index, owner in enumerate(state.classes):
        lines = tuple(
            Line(
                fill(str(each.sentence), owner.name),
                _SOURCES.get(each.source, "found by the search"),
                each,
                each.evidence.matches[: in_a_row or place == 0],
            )
            for place, each in enumerate(sentences[owner.label])
        )
        found.append(
            Described(owner, index in novel, lines, () if lines else (*shots[index][: in_a_row or 1],))
        )
    return found


def image_counts(state: RunState) -> dict[str, tuple[Counter[int], int]]:
    """By a column's name: each class's images, and their total. A mask may show several classes."""
    selection, columns = state.selection, {}
    if any(selection.found) and not selection.mask_indices:
        columns["In the data at the start"] = Counter(dict(enumerate(selection.found))), sum(selection.found)
    sides = {"Training": selection.train, "Validation": selection.val, "Test": selection.test}
    return columns | {name: (images_by_class(own), len(own)) for name, own in sides.items() if own}
