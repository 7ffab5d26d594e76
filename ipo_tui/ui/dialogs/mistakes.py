"""Why a prompt scores as it does: accuracy by class, confused pairs, and the images it gets wrong."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from ipo_tui.analysis.confusion import Confusion, MistakesFound
from ipo_tui.prompts.scores import Outcome
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.dialogs.mending import MendingDialog, Series
from ipo_tui.ui.widgets.gallery import Gallery
from ipo_tui.ui.widgets.rows import Rows


def mistaken(classes: Sequence[str], truth: int, predicted: int, width: int = 1000) -> Text:
    """Both names are cut alike to fit `width`, so that neither is lost."""
    room = max(width - 3, 8)
    left = look.shortened(classes[truth], max(room // 2, room - cell_len(classes[predicted])))
    right = look.shortened(classes[predicted], room - cell_len(left))
    return Text.assemble(left, (" → ", look.DIM), (right, look.BAD))


def mistake_line(classes: Sequence[str], outcome: Outcome, width: int = 1000) -> Text:
    return Text.assemble(
        (f"{outcome.confidence:4.0%} ", look.DIM),
        mistaken(classes, outcome.truth, outcome.predicted, width - 5),
    )


def recall_lines(
    classes: Sequence[str], recall: Sequence[tuple[int, int]], counts: bool = True
) -> list[Text]:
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
            (f"{right}/{total}".rjust(2 * len(str(total)) + 1) + " " if counts else "", look.DIM),
            look.line(name),
        )
        for share, right, total, name in rows
    ]


class MistakesDialog(FindingDialog[MistakesFound], MendingDialog):
    AUTO_FOCUS = "Gallery Rows"
    HEADING = "Mistakes"
    HINTS = (("tab", "next list"),)

    def parts(self) -> ComposeResult:
        self._recall: Rows[Text] = Rows(Text.copy)
        self._confusions: Rows[Confusion] = Rows(self._confusion)
        self._gallery = Gallery(self.session, "", self.state)
        self._masks = bool(self.state.selection.mask_indices)
        self._recall.border_title = "IoU by class" if self._masks else "Accuracy by class"
        self._confusions.border_title = (
            "Images by their largest confusion" if self._masks else "Most confused"
        )
        with Horizontal(id="tallies", classes="masks" * self._masks):
            yield self._recall
            yield self._confusions
        yield self._gallery

    def present(self, finding: MistakesFound) -> None:
        classes = finding.classes
        right, total = map(sum, zip(*finding.recall, strict=True))
        heading = f"{total - right} wrong: confidence, truth → prediction"
        if self._masks:
            total, heading = (
                len(getattr(self.state.selection, finding.split)),
                "Wrong pixels, truth → prediction",
            )
        self.box.border_title = look.line(f"Mistakes: {finding.prompt_set.text}")
        self.box.border_subtitle = look.images(total, finding.split)
        self._recall.fill(recall_lines(classes, finding.recall, counts=not self._masks))
        self._confusions.fill(finding.confusions)
        self._gallery.border_title = heading
        self._gallery.rows.empty = "Every image is right."
        self._gallery.fill(
            [(mistake_line(classes, each, self._gallery.row_width), each) for each in finding.mistakes],
            {"prediction": finding.prompt_set},
        )

    def series(self) -> Series:
        return Series(
            self._gallery.paths, self._gallery.rows.cursor, self.finding.prompt_set if self.finding else None
        )

    def _confusion(self, pair: Confusion) -> Text:
        assert self.finding
        width = self._confusions.size.width - 6
        return Text(f"{pair.images:>3} ") + mistaken(self.finding.classes, pair.truth, pair.predicted, width)
