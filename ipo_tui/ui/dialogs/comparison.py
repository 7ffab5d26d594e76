"""Two prompts side by side: the words that differ, the images fixed and broken, and the verdict."""

import re
from difflib import SequenceMatcher

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from ipo_tui.analysis.comparison import Compared
from ipo_tui.errors import UserError
from ipo_tui.prompts.figures import estimate_sentence, estimate_text, percent
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.dialogs.mending import MendingDialog, Series
from ipo_tui.ui.dialogs.mistakes import mistaken
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.gallery import Gallery


def word_diff(first: str, second: str) -> Text:
    """In the marks of `git diff --word-diff`, which need no colour."""
    old, new = (re.findall(rf"{CLASS}|[\w'-]+|\S", text) for text in (first, second))
    parts = []
    for kind, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            parts.append(look.prompt(" ".join(old[i:j])))
            continue
        parts += [look.line(f"[-{' '.join(old[i:j])}-]", look.BAD)] * (j > i)
        parts += [look.line(f"{{+{' '.join(new[k:m])}+}}", look.GOOD)] * (m > k)
    return Text(" ").join(parts)


class ComparisonDialog(FindingDialog[Compared], MendingDialog):
    HEADING = "Compare"

    @staticmethod
    def arguments(session: Session) -> tuple[PromptSet, PromptSet]:
        state, second = session.state, session.scored_candidate
        for first in (session.marked, state.best, state.seed):
            if first and first.id != second.id:
                return first.prompt_set, second.prompt_set
        raise UserError("Mark one prompt, then select another to compare with it.")

    def parts(self) -> ComposeResult:
        self._summary = Static(id="words")
        self._gallery = Gallery(self.session, "", self.state)
        yield self._summary
        yield self._gallery

    def series(self) -> Series:
        return Series(
            self._gallery.paths, self._gallery.rows.cursor, self.finding.second if self.finding else None
        )

    def present(self, finding: Compared) -> None:
        metric, texts = self.state.settings.metric, (finding.first.text, finding.second.text)
        figures = [look.figures(score, metric) for score in finding.scores]
        if estimated := any(each.accuracy is not None for each in finding.estimates):
            pairs = zip(finding.estimates, finding.scores, strict=True)
            figures = [
                f" estimate {estimate_text(estimate)}, train {percent(score.objective(metric))}"
                for estimate, score in pairs
            ]
        sides = [
            Text.assemble((name, f"bold {look.WARN}"), f"{figure}  ", look.prompt(text))
            for name, figure, text in zip("AB", figures, texts, strict=True)
        ]
        for each in sides if estimated else ():
            each.truncate(self.box.content_size.width or 76, overflow="ellipsis")
        verdict = Text(finding.verdict, f"bold {look.GOOD if finding.p_value < 0.05 else look.WARN}")
        test = "Exact sign test of each image's wrong pixels." if metric == "miou" else "Exact McNemar test."
        caveat = test + " A prompt picked on these images flatters itself." * (
            finding.split == "train" and not finding.held_out
        )
        if finding.estimates and not estimated:
            caveat += f" {estimate_sentence(finding.estimates[-1], metric)}"
        self._summary.update(
            look.lines(
                *sides, Text("A → B".ljust(14), look.DIM) + word_diff(*texts), verdict, Text(caveat, look.DIM)
            )
        )
        self.box.border_subtitle = look.images(finding.scores[0].images, finding.split)
        if finding.held_out:
            self.box.border_subtitle = f"{finding.held_out:,} training images, each held out of the fit"
        self._gallery.border_title = "What B changes: truth → the wrong prediction"
        self._gallery.rows.empty = "Both get the same images right."
        gain, loss = ("+ better ", "- worse  ") if metric == "miou" else ("+ fixed  ", "- broken ")
        groups = ((gain, look.GOOD), finding.fixed), ((loss, look.BAD), finding.broken)
        width = self._gallery.row_width - len(gain)
        self._gallery.fill(
            [
                (Text.assemble(label, mistaken(finding.classes, each.truth, each.predicted, width)), each)
                for label, outcomes in groups
                for each in outcomes
            ],
            {"A": finding.first, "B": finding.second},
        )
