"""The confusion matrix, with precision and recall. Enter opens the images of a cell."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from ipo_tui.analysis.confusion import ConfusionMatrix, Images
from ipo_tui.data.spelling import counted
from ipo_tui.operations.analyses import CountConfusions
from ipo_tui.prompts.figures import percent
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.dialogs.grid import GridDialog
from ipo_tui.ui.dialogs.reading import Picker, Question
from ipo_tui.ui.widgets.matrix import Matrix


class ConfusionsDialog(FindingDialog[ConfusionMatrix]):
    BINDINGS: ClassVar[list[BindingType]] = bindings("Confusions")
    HEADING = "Confusions"
    LIVE = ("on_test", "held_out")

    def parts(self) -> ComposeResult:
        self._matrix, self._about = Matrix(), Static(classes="status")
        self._edits = self.state.steering.edits
        self._of_result, self._split = False, ""
        yield self._matrix
        yield self._about

    def on_mount(self) -> None:
        self.set_interval(0.1, self._follow)

    def present(self, finding: ConfusionMatrix) -> None:
        best = self.state.best
        self._of_result |= best is not None and best.prompt_set == finding.prompt_set
        self._pairs = [
            (each.truth, each.predicted)
            for each in sorted(finding.cells, key=lambda each: -each.images)
            if each.truth != each.predicted
        ]
        again, self._split = self._split == finding.split, finding.split
        self._matrix.fill(finding)
        self._matrix.go(*(self._matrix.cursor if again or not self._pairs else self._pairs[0]))
        right, total = (sum(each) for each in list(zip(*finding.by_class(), strict=True))[:2])
        self.box.border_title = look.line(f"Confusions: {finding.prompt_set.text}")
        self.box.border_subtitle = f"{right:,} right of {total:,} {finding.images_name} {self._unit}s"

    def on_matrix_moved(self) -> None:
        if not (finding := self.finding):
            return
        truth, predicted = self._matrix.cursor
        count = counted(self._matrix.counts.get((truth, predicted), 0), self._unit)
        lines = [
            Text.assemble(
                (count, "bold"),
                " of ",
                look.line(finding.classes[truth], look.ACCENT),
                " taken for ",
                look.line(finding.classes[predicted], look.ACCENT),
            )
        ]
        precision, recall = map(percent, self._matrix.figures[truth])
        lines.append(Text(f"The row's class has recall {recall} and precision {precision}.", look.DIM))
        if finding.split == "test":
            tried = (
                f"A counted try: {counted(len(self.state.tested), 'prompt')} tried on the test images so far."
            )
            lines.append(Text(tried, look.WARN))
        elif finding.split == "train":
            lines.append(Text("The prompt was chosen on these images, so they flatter it.", look.WARN))
        self._about.update(look.lines(*lines))

    def action_pair_images(self) -> None:
        if not (finding := self.finding):
            return
        truth, predicted = pair = self._matrix.cursor
        paths = [each.path for each in finding.outcomes if (each.truth, each.predicted) == pair]
        if not paths:
            look.tell(self, "That cell has no image.")
            return
        title = f"{finding.classes[truth]} taken for {finding.classes[predicted]} · {finding.images_name}"
        if self._unit == "image" and len(paths) < (count := self._matrix.counts[pair]):
            title += f" · the surest {len(paths)} of {count:,}"
        taken = dict.fromkeys(paths, finding.labels[predicted])
        prompt_set = None if self._of_result and self.session else finding.prompt_set
        self.app.push_screen(GridDialog(title, self.state, self.session, taken, prompt_set))

    def action_next_pair(self) -> None:
        self._along(1)

    def action_previous_pair(self) -> None:
        self._along(-1)

    def action_find_class(self) -> None:
        if finding := self.finding:
            figures = self._matrix.figures

            def draw(index: int) -> Text:
                precision, recall = map(percent, figures[index])
                return Text(f"{recall:>5} {precision:>5}  ") + look.line(finding.classes[index])

            def pick(index: int) -> None:
                self._matrix.go(*next((each for each in self._pairs if each[0] == index), (index, index)))

            order = sorted(range(len(figures)), key=lambda at: (figures[at][1] is None, figures[at][1]))
            self.app.push_screen(Picker("Recall, precision and class", lambda: order, draw, pick, once=True))

    def action_held_out(self) -> None:
        if self.finding:
            self._count("train" if self.finding.split == "held_out" else "held_out")

    def action_on_test(self) -> None:
        if not self.state.selection.test:
            look.tell(self, "This run has no test images.", error=True)
            return
        text = "The run counts each prompt that is tried on them. Choosing by their figures inflates them."
        answers = {"y": ("try it on the test images", lambda: self._count("test"))}
        self.app.push_screen(Question("The test images", text, answers))

    @property
    def _unit(self) -> str:
        return "pixel" if self.state.selection.mask_indices else "image"

    def _along(self, by: int) -> None:
        if self.finding and (pairs := self._pairs):
            cursor = self._matrix.cursor
            self._matrix.go(*pairs[(pairs.index(cursor) + by) % len(pairs) if cursor in pairs else 0])

    def _count(self, split: Images) -> None:
        if self.finding and not self.waiting:
            best = self.state.best if self._of_result else None
            self._edits = self.state.steering.edits
            self.ask(CountConfusions(best.prompt_set if best else self.finding.prompt_set, split))

    def _follow(self) -> None:
        """Counts again after an edit to the data, but never spends a try on the test images for it."""
        changed = self.is_active and self._edits != self.state.steering.edits
        if (
            changed
            and self.session
            and self.finding
            and self.finding.split != "test"
            and not self.session.refitting
        ):
            self._count(self.finding.split)
