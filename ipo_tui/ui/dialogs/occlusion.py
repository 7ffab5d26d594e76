"""Word occlusion: coloured words, a table, and keys to act on them."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from ipo_tui.analysis.occlusion import Occluded
from ipo_tui.operations.analyses import Occlude
from ipo_tui.operations.prompts import Shorten, Submit
from ipo_tui.prompts.figures import SHORT_NAMES, spelled
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import CLASS, Cut, PromptSet
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.session import Ended
from ipo_tui.ui.widgets.rows import Rows

PHRASE = 3


class OcclusionDialog(FindingDialog[Occluded]):
    BINDINGS: ClassVar[list[BindingType]] = bindings("Occlusion")
    HEADING = "What each word is worth"
    LIVE = ("delete_word", "shorten", "phrases")

    def parts(self) -> ComposeResult:
        self._words = Static(id="words")
        self._table: Rows[tuple[Cut, Score]] = Rows(self._row)
        self._trail: list[tuple[int, PromptSet]] = []  # each set made here, by its id; first the one opened
        yield self._words
        yield Static(
            Text(f"{SHORT_NAMES[self.state.settings.metric]:>5}  loss        change  without", look.DIM)
        )
        yield self._table

    def present(self, finding: Occluded) -> None:
        self.box.border_subtitle = look.images(finding.score.images, finding.split)
        self._trail = self._trail or [(0, finding.prompt_set)]
        self._table.empty = "There is no word to remove."
        self._table.fill(finding.rows)

    def on_rows_moved(self) -> None:
        if finding := self.finding:
            legend = Text.assemble(
                (f"{spelled(finding.score, self.state.settings.metric)} · ", "bold"),
                ("green helps", look.GOOD),
                " · ",
                ("red hurts", look.BAD),
                " · ",
                ("grey does neither", look.DIM),
            )
            templates = (self._coloured(finding, part) for part in range(len(finding.prompt_set.templates)))
            self._words.update(look.lines(*templates, legend))

    def action_phrases(self) -> None:
        if (finding := self.finding) and not self.waiting:
            self.ask(Occlude(finding.prompt_set, finding.split, PHRASE if self._span == 1 else 1))

    def action_delete_word(self) -> None:
        if (finding := self.finding) and (row := self._table.current) and not self.waiting:
            how = f"“{row[0].removed(finding.prompt_set)}” deleted"
            self.send(Submit((row[0].apply(finding.prompt_set),), self._parent_id, how), self._go_on)

    def action_shorten(self) -> None:
        if self.finding and not self.waiting:
            self.send(Shorten(self.finding.prompt_set, self._parent_id), self._go_on)

    @property
    def _span(self) -> int:
        return self.request.span if isinstance(self.request, Occlude) else 1

    @property
    def _parent_id(self) -> int | None:
        shown = self.finding and self.finding.prompt_set
        return next((each.id for each in self.state.candidates.values() if each.prompt_set == shown), None)

    def _go_on(self, ack: Ended) -> None:
        if ack.records and self.finding:
            if score := self.state.current_scores.get(ack.records[0]):
                look.tell(self, f"Added to the memory: {spelled(score, self.state.settings.metric)}.")
            self._trail.append((ack.records[0], self.state.candidates[ack.records[0]].prompt_set))
            self.ask(Occlude(self._trail[-1][1], self.finding.split, self._span))

    def undone(self, ack: Ended) -> None:
        super().undone(ack)
        standing = [prompt_set for id_, prompt_set in self._trail if id_ not in self.state.undone]
        if self.finding and standing[-1] != self.finding.prompt_set:
            self.ask(Occlude(standing[-1], self.finding.split, self._span))

    def _row(self, row: tuple[Cut, Score]) -> Text:
        assert self.finding
        (cut, score), whole, metric = row, self.finding.score, self.state.settings.metric
        return Text.assemble(
            look.figures(score, metric),
            look.change(score.objective(metric) - whole.objective(metric), width=7),
            look.change(score.loss - whole.loss, 2, lower_is_better=True, width=7),
            "  ",
            look.prompt(cut.removed(self.finding.prompt_set)),
        )

    def _coloured(self, finding: Occluded, part: int) -> Text:
        scores, metric = dict(finding.rows), self.state.settings.metric
        selected = self._table.current[0] if self._table.current else None
        words = []
        for index, word in enumerate(finding.prompt_set.templates[part].split()):
            style = look.ACCENT if CLASS in word else look.DIM
            if without := scores.get(Cut(part, (index, index + 1))):
                worth = round(finding.score.objective(metric) - without.objective(metric), 6)
                worth = worth or round(without.loss - finding.score.loss, 2)
                style = look.DIM if not worth else f"bold {look.GOOD}" if worth > 0 else look.BAD
            if selected and selected.part == part and index in range(*selected.words or (index + 1,)):
                style += " reverse"
            words.append(look.line(word, style))
        return Text(" ").join(words)
