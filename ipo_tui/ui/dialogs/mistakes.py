"""Why a prompt scores as it does: accuracy by class, confused pairs, and the images it gets wrong."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from ipo_tui.history.findings import Diagnosed
from ipo_tui.prompts.scores import Outcome
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.widgets.gallery import Gallery
from ipo_tui.ui.widgets.rows import Rows


def mistaken(classes: Sequence[str], truth: int, predicted: int) -> Text:
    return Text.assemble(
        look.line(classes[truth]), (" → ", look.DIM), look.line(classes[predicted], look.BAD)
    )


def mistake_line(classes: Sequence[str], outcome: Outcome) -> Text:
    return Text.assemble(
        (f"{outcome.confidence:4.0%} ", look.DIM), mistaken(classes, outcome.truth, outcome.predicted)
    )


def recall_lines(classes: Sequence[str], recall: Sequence[tuple[int, int]]) -> list[Text]:
    """The weakest class first."""
    rows = sorted(
        (right / total, right, total, name)
        for name, (right, total) in zip(classes, recall, strict=False)
        if total
    )
    return [
        Text.assemble(
            (f"{'█' * round(6 * share):░<6}", look.GOOD if share >= 0.5 else look.BAD),
            f" {share:4.0%} ",
            (f"{right}/{total}".rjust(2 * len(str(total)) + 1) + " ", look.DIM),
            look.line(name),
        )
        for share, right, total, name in rows
    ]


class MistakesDialog(FindingDialog[Diagnosed]):
    AUTO_FOCUS = "Gallery Rows"
    HEADING = "Why"
    HINTS = (("↑↓", "image"), ("tab", "next list"))

    def parts(self) -> ComposeResult:
        self._recall: Rows[Text] = Rows(Text.copy)
        self._confusions: Rows[Text] = Rows(Text.copy)
        self._gallery = Gallery(self.session, "")
        self._recall.border_title, self._confusions.border_title = "Accuracy by class", "Most confused"
        with Horizontal(id="tallies"):
            yield self._recall
            yield self._confusions
        yield self._gallery

    def present(self, finding: Diagnosed) -> None:
        classes = finding.classes
        right, total = map(sum, zip(*finding.recall, strict=True))
        self.box.border_title = look.line(f"Why: {finding.prompt_set.text}")
        self.box.border_subtitle = look.images(total, finding.split)
        self._recall.fill(recall_lines(classes, finding.recall))
        self._confusions.fill(
            [
                Text(f"{each.images:>3} ") + mistaken(classes, each.truth, each.predicted)
                for each in finding.confusions
            ]
        )
        self._gallery.border_title = f"{total - right} wrong: confidence, truth → prediction"
        self._gallery.rows.empty = "Every image is right."
        self._gallery.fill([(mistake_line(classes, each), each) for each in finding.mistakes])
