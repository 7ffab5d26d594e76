"""A prompt set line by line: its templates and each class's sentences, with their evidence and worth."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from ipo_tui.analysis.occlusion import Occluded
from ipo_tui.errors import UserError
from ipo_tui.operations.analyses import Occlude
from ipo_tui.operations.prompts import DescribeNovel, Reweigh, Submit
from ipo_tui.prompts.figures import SHORT_NAMES, spelled
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import ClassName, Cut, PromptSet, Sentence
from ipo_tui.run.records import HUMAN_ORIGIN
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.summary import Explained, explained, fit_lines
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.editor import Editor
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.dialogs.matches import MatchesDialog
from ipo_tui.ui.session import Ended, Session
from ipo_tui.ui.widgets.rows import Rows

_HINT = "Such as “striped fur” or “0.2 unlike open water”. A weight that you type is pinned."


@dataclass(frozen=True)
class Line:
    owner: ClassName | None  # None is the shared templates
    part: int | None = None  # indexes the whole set's parts; None is the owner's heading


def read_sentence(label: str, typed: str) -> Sentence:
    """An optional weight, an optional "unlike", then the text."""
    found = re.fullmatch(r"\s*(?:([-+]?\d*\.\d+|[-+]\d+)\s+)?(unlike\s+)?(\S.*)", typed, re.IGNORECASE)
    if not found:
        raise UserError("Write a sentence.")
    weight = float(found[1] or 0.2)
    return Sentence(label, found[3], -abs(weight) if found[2] else weight, HUMAN_ORIGIN, bool(found[1]))


class SentencesDialog(FindingDialog[Occluded]):
    """Each change makes a new candidate, and the dialog follows it."""

    BINDINGS: ClassVar[list[BindingType]] = bindings("Sentences")
    HEADING = "Templates and class sentences"
    LIVE = ("edit_sentence", "add_sentence", "remove_sentence", "pin_weight", "refit")

    def __init__(self, session: Session | RunState, candidate: Candidate) -> None:
        """Given a state in place of a session, as in a replay, it only shows."""
        if isinstance(session, Session):
            super().__init__(session.state, session, _worth_of(candidate))
        else:
            super().__init__(session, None, _recorded_worth(session, candidate))
        self._candidate = candidate
        self._trail = [candidate]  # to go back along, on undo
        self._novel = {self.state.classes[index].label for index in self.state.selection.novel}
        self._rows: Rows[Line] = Rows(self._row)
        self._worth: dict[Cut, Score] = {}
        self._whole = candidate.prompt_set
        self._explained: list[Explained] = []
        self._notes = Static(classes="status")

    def parts(self) -> ComposeResult:
        yield Static(
            Text(
                f" weight AUROC{SHORT_NAMES[self.state.settings.metric]:>6}  loss, were it removed", look.DIM
            )
        )
        yield self._rows
        yield self._notes

    def on_mount(self) -> None:
        self._list()

    def present(self, finding: Occluded) -> None:
        if finding.prompt_set == self._candidate.prompt_set.words_only:
            self._worth = dict(finding.rows)
            figures = spelled(finding.score, self.state.settings.metric)
            self.box.border_subtitle = f"{figures} on {look.images(finding.score.images, finding.split)}"
            self._rows.refresh()

    def action_edit_sentence(self) -> None:
        if line := self._rows.current:
            self._edit(line)

    def action_add_sentence(self) -> None:
        if line := self._rows.current:
            self._edit(Line(line.owner))

    def action_remove_sentence(self) -> None:
        if (line := self._rows.current) and line.part is not None:
            if line.owner is None and len(self._whole.templates) == 1:
                look.tell(self, "A set needs one template.", error=True)
            else:
                self._take(Cut(line.part).apply(self._whole))

    def action_pin_weight(self) -> None:
        if (line := self._rows.current) and (subject := self._subject_of(line)):
            flipped = replace(subject.sentence, pinned=not subject.sentence.pinned)
            self._take(
                self._whole.with_sentences(
                    [flipped if x == subject.sentence else x for x in self._whole.sentences]
                )
            )

    def action_refit(self) -> None:
        if not self.waiting:
            self.send(Reweigh(self._candidate.prompt_set, self._candidate.id), self._follow)

    def action_matches(self) -> None:
        if (line := self._rows.current) and (subject := self._subject_of(line)):
            self.app.push_screen(MatchesDialog(self.state, self.session, subject))

    def on_rows_moved(self) -> None:
        subject = self._subject_of(self._rows.current) if self._rows.current else None
        notes = [look.line(each, look.DIM) for each in fit_lines(self.state, self._candidate)]
        if subject and subject.shortcut:
            notes.append(look.line("! It may be a shortcut: it says how the images were taken.", look.WARN))
        self._notes.update(look.lines(*notes))

    def _subject_of(self, line: Line) -> Explained | None:
        return self._explained[line.part - len(self._whole.templates)] if line.owner and line.part else None

    def _list(self) -> None:
        self._explained = explained(self.state, self._candidate)
        self._whole = whole = self.state.completed(self._candidate.prompt_set)
        shared = len(whole.templates)
        if not (self.finding and self.finding.prompt_set == self._candidate.prompt_set.words_only):
            self._worth = {}
        own: dict[str, list[int]] = {}
        for part, sentence in enumerate(whole.sentences, shared):
            own.setdefault(sentence.label, []).append(part)
        lines = [Line(None), *(Line(None, part) for part in range(shared))]
        for owner in self.state.classes:
            lines += [Line(owner), *(Line(owner, part) for part in own.get(owner.label, ()))]
        held, row = self._rows.current, self._rows.cursor
        left_its_class = held and (row >= len(lines) or lines[row].owner != held.owner)
        own_rows = [place for place, each in enumerate(lines) if held and each.owner == held.owner]
        self._rows.fill(lines, own_rows[-1] if left_its_class and own_rows else None)
        self.on_rows_moved()

    def _row(self, line: Line) -> Text:
        if line.part is None:
            novel = line.owner and line.owner.label in self._novel
            name = line.owner.name if line.owner else "All classes"
            return Text.assemble(
                look.line(name, "bold"), (" · novel, so never scored in training" if novel else "", look.DIM)
            )
        worth = Text(" " * 12)
        if (without := self._worth.get(Cut(line.part))) and self.finding:
            score, metric = self.finding.score, self.state.settings.metric
            worth = look.change(without.objective(metric) - score.objective(metric), width=6)
            worth = Text.assemble(worth, look.change(without.loss - score.loss, 2, True, width=6))
        if not (subject := self._subject_of(line)):
            weight = self._whole.centring.template_weight if self._whole.centring else 1
            figures = f"{weight / len(self._whole.templates):+7.2f}{'':6}"
            return Text.assemble(figures, worth, "  ", look.prompt(self._whole.parts[line.part]))
        sentence = subject.sentence
        return Text.assemble(
            f"{sentence.weight:+7.2f}{subject.auroc_text:>6}",
            worth,
            (" !" if subject.shortcut else "  ", f"bold {look.WARN}"),
            look.prompt(str(sentence)),
            " ",
            look.line(f"({subject.source}{', pinned' * sentence.pinned})", look.DIM),
        )

    def _edit(self, line: Line) -> None:
        whole, text = self._whole, ""
        if line.part is not None:
            text = whole.parts[line.part]
            if line.owner:
                sentence = whole.sentences[line.part - len(whole.templates)]
                text = f"{abs(sentence.weight):.2f} {sentence}"
        title = f"A sentence for {line.owner.name}" if line.owner else "A template for all classes"
        part = line.part
        if part is None:
            part = len(whole.parts if line.owner else whole.templates)
        build, hint = partial(_changed, whole, line.owner, part), _HINT if line.owner else ""
        assert self.session
        self.app.push_screen(Editor(self.session, title, text, self._take, build, hint, part))

    def _take(self, whole: PromptSet) -> None:
        """Base classes' lines make a candidate. Novel classes' sentences are kept outside the memory."""
        base = whole.with_sentences([each for each in whole.sentences if each.label not in self._novel])
        novel = tuple(each for each in whole.sentences if each.label in self._novel)
        if base != self._candidate.prompt_set:
            self.send(Submit((base,), self._candidate.id), self._follow)
        else:
            self.send(DescribeNovel(novel, self._candidate.id), self._follow)

    def _follow(self, ack: Ended) -> None:
        if ack.records and (made := self.state.candidates.get(ack.records[0])):
            twin = self.state.fingerprints.get(made.proposal.fingerprint or "")
            self._candidate = self.state.candidates[twin] if twin else self._candidate
            self._trail.append(self._candidate)
        self._list()
        self.ask(_worth_of(self._candidate))

    def undone(self, ack: Ended) -> None:
        super().undone(ack)
        standing = (each for each in reversed(self._trail) if not self.state.is_undone(each))
        self._candidate = next(standing, self._trail[0])
        self._follow(Ended())


def _recorded_worth(state: RunState, candidate: Candidate) -> Occluded | None:
    words, found = candidate.prompt_set.words_only, (record.event for record in reversed(state.findings))
    return next((each for each in found if isinstance(each, Occluded) and each.prompt_set == words), None)


def _worth_of(candidate: Candidate) -> Occlude:
    """Of the words alone: a residual knows the training images, so beside it no sentence seems to matter."""
    return Occlude(candidate.prompt_set.words_only, span=0)


def _changed(whole: PromptSet, owner: ClassName | None, part: int, typed: str) -> PromptSet:
    if owner is None:
        return replace(whole, templates=(*whole.templates[:part], typed, *whole.templates[part + 1 :]))
    at, sentence = part - len(whole.templates), read_sentence(owner.label, typed)
    for old in whole.sentences[at : at + 1]:
        pinned = sentence.pinned and (old.pinned or sentence.weight != round(old.weight, 2))
        source = old.source if sentence.text == old.text else HUMAN_ORIGIN
        sentence = replace(sentence, source=source, pinned=pinned)
    return whole.with_sentences((*whole.sentences[:at], sentence, *whole.sentences[at + 1 :]))
