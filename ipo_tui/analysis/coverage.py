"""How many held-out images a least probability accepts, and how many of those are right."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ipo_tui.analysis.intervals import wilson
from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import Outcome

_STEPS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)


@dataclass(frozen=True)
class Coverage:
    """Of all images, or of one class."""

    probability: float
    images: int
    accepted: int  # of those images
    claimed: int  # accepted images that get the class's label, whatever they are
    right: int

    @property
    def coverage(self) -> float | None:
        return 100 * self.accepted / self.images if self.images else None

    @property
    def precision(self) -> float | None:
        return 100 * self.right / self.claimed if self.claimed else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Of the precision, at 95%."""
        return wilson(self.right, self.claimed) if self.claimed else None


def overall(outcomes: Sequence[Outcome], probability: float) -> Coverage:
    right = [each.correct for each in outcomes if each.confidence >= probability]
    return Coverage(probability, len(outcomes), len(right), len(right), sum(right))


def by_class(outcomes: Sequence[Outcome], classes: int, probability: float) -> list[Coverage]:
    taken = [each for each in outcomes if each.confidence >= probability]
    counts = (
        Counter(each.truth for each in outcomes),
        Counter(each.truth for each in taken),
        Counter(each.predicted for each in taken),
        Counter(each.predicted for each in taken if each.correct),
    )
    return [Coverage(probability, *(each[index] for each in counts)) for index in range(classes)]


def curve(outcomes: Sequence[Outcome], present: float) -> list[Coverage]:
    """At round probabilities, and at the present one."""
    return [overall(outcomes, each) for each in sorted({*_STEPS, present})]


def probability_for(outcomes: Sequence[Outcome], precision: float) -> float:
    """The lowest at which this share of the accepted images is right."""
    images = Counter(each.confidence for each in outcomes)
    hits = Counter(each.confidence for each in outcomes if each.correct)
    accepted, right, best = len(outcomes), hits.total(), 0.0
    for confidence in sorted(images):
        if right / accepted >= precision:
            return confidence if accepted < len(outcomes) else 0.0
        best = max(best, right / accepted)
        accepted, right = accepted - images[confidence], right - hits[confidence]
    raise UserError(
        f"No threshold gives a precision of {precision:.1%}; the best on held-out images is {best:.1%}."
    )


def parse_share(value: str | float, what: str, least: float = 0.0) -> float:
    """From 0.95, 95% or 95."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        number = -1
    share = round(number / 100 if text.endswith("%") or number >= 2 else number, 6)
    if not least <= share <= 1:
        raise UserError(f"{what} is {value!r}; give a share from {least:g} to 1, such as 0.95 or 95%.")
    return share


def parse_keep(value: str | float, what: str) -> float:
    return parse_share(value, what, 0.01)
