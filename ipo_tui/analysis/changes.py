"""What got better and what got worse between two classifiers, on the held-out images that both have."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ipo_tui.analysis.comparison import mcnemar
from ipo_tui.data.selection import Selection
from ipo_tui.data.spelling import counted
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import tags_label

_SIGNIFICANT = 0.05


class HeldOutImage(NamedTuple):
    """One held-out image. Each tuple holds labels, and just one unless they are tags."""

    path: str  # absolute
    truth: tuple[str, ...]
    said: tuple[str, ...]
    uncertain: tuple[str, ...] = ()

    def errors(self, said: Iterable[str]) -> int:
        return len(set(said).symmetric_difference(self.truth).difference(self.uncertain))


@dataclass(frozen=True)
class ClassChange:
    """A class's accuracy in percent, or a tag's F1."""

    label: str
    images: int  # that both have; of a class that has none, those that came since
    before: float | None
    after: float | None

    @property
    def gain(self) -> float:
        return 0.0 if self.before is None or self.after is None else self.after - self.before


@dataclass(frozen=True)
class ImageChange:
    path: str  # absolute
    label: str  # as it is now
    before: str
    after: str
    effect: str  # "broken", "fixed", or "still wrong"


@dataclass(frozen=True)
class Changes:
    since: str  # what "before" is
    measure: str  # the name of the classes' figure
    shared: int  # held-out images
    classes: tuple[ClassChange, ...]  # the largest loss first
    images: tuple[ImageChange, ...]  # those whose prediction changed, the broken first

    def count(self, effect: str) -> int:
        return sum(each.effect == effect for each in self.images)

    @property
    def p_value(self) -> float:
        return mcnemar(self.count("fixed"), self.count("broken"))

    @property
    def verdict(self) -> str:
        if not self.shared:
            return "No image is held out both before and after, so nothing can be compared."
        if not self.images:
            return f"No prediction changed on {counted(self.shared, 'held-out image')}."
        fixed, broken = self.count("fixed"), self.count("broken")
        how = "within noise" if self.p_value >= _SIGNIFICANT else "better" if fixed > broken else "worse"
        return f"Of {counted(self.shared, 'held-out image')}, {fixed} fixed and {broken} broken: {how}."


def held_out_images(selection: Selection, outcomes: Sequence[Outcome]) -> dict[str, HeldOutImage]:
    """The outcomes of an estimate by their images' digests, which stay the same when a file moves."""
    digests = {each.path: each.digest for each in selection.train + selection.val}
    labels, found = [selection.classes[each].label for each in selection.base], {}
    for each in (x for x in outcomes if x.path in digests):
        tags = each.tags
        parts = (tags.present, tags.said, tags.uncertain) if tags else ((each.truth,), (each.predicted,))
        named = (tuple(labels[index] for index in part) for part in parts)
        found[digests[each.path]] = HeldOutImage(str(Path(selection.root, each.path)), *named)
    return found


def changes(
    since: str, before: Mapping[str, HeldOutImage], after: Mapping[str, HeldOutImage], measure: str
) -> Changes:
    """Compares each class by `measure`, which is accuracy or F1.

    Both sides are judged by the later labels, so that a corrected label alone changes nothing.
    """
    pairs = [(now, before[key].said) for key, now in after.items() if key in before]
    earlier, later = _figures(pairs, measure), _figures([(now, now.said) for now, _ in pairs], measure)
    classes = [
        ClassChange(label, count, figure, later[label][1]) for label, (count, figure) in earlier.items()
    ]
    every = _figures([(now, now.said) for now in after.values()], measure)
    classes += (ClassChange(x, count, None, figure) for x, (count, figure) in every.items() if x not in later)
    images = []
    for now, said in pairs:
        if set(said).symmetric_difference(now.said).difference(now.uncertain):
            gain = now.errors(said) - now.errors(now.said)
            effect = "fixed" if gain > 0 else "broken" if gain < 0 else "still wrong"
            label, was, became = map(tags_label, (now.truth, said, now.said))
            images.append(ImageChange(now.path, label, was, became, effect))
    return Changes(
        since,
        measure,
        len(pairs),
        tuple(sorted(classes, key=lambda each: (each.gain, each.label))),
        tuple(sorted(images, key=lambda each: (each.effect, each.label, each.path))),
    )


def _figures(
    rows: Sequence[tuple[HeldOutImage, tuple[str, ...]]], measure: str
) -> dict[str, tuple[int, float]]:
    """By label, the number of its images and its figure, from images and what was said of them."""
    truths = Counter(label for image, _ in rows for label in image.truth)
    claims = Counter(label for image, said in rows for label in said if label not in image.uncertain)
    right = Counter(label for image, said in rows for label in said if label in image.truth)
    return {
        x: (n, round(100 * right[x] / ((n + claims[x]) / 2 if measure == "F1" else n), 2))
        for x, n in truths.items()
    }
