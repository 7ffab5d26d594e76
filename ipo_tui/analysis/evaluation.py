"""Base, novel and H, by the paper's protocol."""

from collections.abc import Sequence
from dataclasses import dataclass

from ipo_tui.data.selection import Selection
from ipo_tui.data.spelling import counted
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Overlap
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.stored import stored


@dataclass(frozen=True)
class Figures:
    """Test accuracies in percent. Base and novel each rank their own classes; `overall` ranks all.

    With masks they are mIoU, and all classes always compete.
    """

    prompt: str
    key: str  # tells prompt sets apart, for counting those tried on the test images
    base: float | None
    novel: float | None
    h: float | None
    overall: float | None
    balanced: float | None  # mean recall over all classes
    words_only: "Figures | None" = None  # of a set with a residual: the same without it

    @property
    def columns(self) -> tuple[float | None, ...]:
        return self.base, self.novel, self.h, self.overall, self.balanced

    @property
    def lines(self) -> list[tuple["Figures", str]]:
        """The rows of a table, each with its name."""
        words = [(self.words_only, "(the same, words alone)")] if self.words_only else []
        return [(self, self.prompt), *words]


@stored("evaluated")
class Evaluated:
    base_images: int
    novel_images: int
    rows: tuple[Figures, ...]
    recall: tuple[
        tuple[int, int], ...
    ] = ()  # of the last row, for each class: right, in all; or a tag's AP as such a fraction
    linear_head: float | None = None  # base accuracy of a linear head tuned on the same shots
    overrides: tuple[str, ...] = ()  # settings that were not the run's: such figures count, and are not shown

    @property
    def note(self) -> str | None:
        """Why a figure is missing."""
        if self.novel_images and all(row.novel is None for row in self.rows):
            return "Novel and H are empty: one novel class has no other to be ranked against. See “all”."
        return None

    @property
    def narration(self) -> str:
        return f"tried {counted(len(self.rows), 'prompt')} on the test images"


@dataclass(frozen=True)
class Rankings:
    """Scorers over one split: the base classes alone, the novel ones alone, and all together."""

    base: Scorer
    novel: Scorer | None
    overall: Scorer


def harmonic_mean(base: float, novel: float) -> float:
    return 2 * base * novel / (base + novel) if base + novel else 0.0


def evaluate(
    panel: Rankings, prompt_sets: Sequence[PromptSet], by_class: tuple[tuple[int, int], ...]
) -> Evaluated:
    """`by_class` has the last set's figures, as in `Evaluated.recall`."""
    overall = panel.overall.score(prompt_sets)
    base = panel.base.score(prompt_sets)
    novel = panel.novel.score(prompt_sets) if panel.novel else []
    ranked = panel.novel is not None and len(panel.novel.classes) > 1  # a class on its own is always right
    rows = tuple(
        Figures(
            prompt_set.text,
            prompt_set.key,
            base[index].accuracy,
            novel[index].accuracy if ranked else None,
            harmonic_mean(base[index].accuracy, novel[index].accuracy) if ranked else None,
            overall[index].accuracy,
            overall[index].balanced,
        )
        for index, prompt_set in enumerate(prompt_sets)
    )
    return Evaluated(base[0].images, novel[0].images if novel else 0, rows, by_class)


def evaluate_masks(
    selection: Selection, prompt_sets: Sequence[PromptSet], overlaps: Sequence[Overlap]
) -> Evaluated:
    """All classes compete for every pixel, and base and novel are means over their own classes' IoU."""
    rows = []
    for prompt_set, overlap in zip(prompt_sets, overlaps, strict=True):
        base, novel = overlap.miou(selection.base), overlap.miou(selection.novel)
        h = None if base is None or novel is None else harmonic_mean(base, novel)
        overall = overlap.miou(range(len(selection.classes)))
        rows.append(Figures(prompt_set.text, prompt_set.key, base, novel, h, overall, overlap.recall))
    with_novel = sum(not set(selection.novel).isdisjoint(each.labels) for each in selection.test)
    return Evaluated(len(selection.test) - with_novel, with_novel, tuple(rows), overlaps[-1].ious)
