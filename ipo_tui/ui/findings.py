"""Pages and dialogs about one prompt: where it came from, its words' worth, its mistakes, a comparison."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from ipo_tui.analysis.comparison import Compared
from ipo_tui.analysis.confusion import MistakesFound, Side
from ipo_tui.analysis.occlusion import Occluded
from ipo_tui.errors import UserError
from ipo_tui.kinds import kind_of
from ipo_tui.operations.analyses import Compare, FindMistakes, Occlude
from ipo_tui.operations.context import Changed
from ipo_tui.operations.prompts import Draft, Drafted, Shorten, Submit
from ipo_tui.prompts.figures import (
    METRIC_NAMES,
    SHORT_NAMES,
    accuracy_name,
    estimate_sentence,
    estimate_text,
    percent,
    spelled,
)
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import CLASS, Cut, PromptSet
from ipo_tui.prompts.text import mend_set
from ipo_tui.prompts.validation import form_problem
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.summary import result_lines
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.dialogs import Dialog, Editor, host
from ipo_tui.ui.images import SIDE_NAMES, ImageRow, Viewer
from ipo_tui.ui.session import Session
from ipo_tui.ui.steering import history_offers
from ipo_tui.ui.widgets import Canvas, Rows

_PHRASE = 3  # words


def details(state: RunState, candidate: Candidate) -> list[Text | str]:
    """A prompt set whole, with its figures and its ancestors."""
    parts: list[Text | str] = [*result_lines(state, candidate), ""]
    score = state.current_scores.get(candidate.id)
    for split, each in (("training", score), ("validation", score and score.val)):
        if each and each.images:
            figures = f"{accuracy_name(state.settings.metric)} {percent(each.accuracy)}"
            figures += f", balanced {percent(each.balanced)}, loss {each.loss:.3f}"
            parts.append(f"{figures}, on {each.images} {split} images")
    if made := state.estimated_for(candidate.prompt_set, state.uses_examples):
        parts.append(estimate_sentence(made.estimate, state.settings.metric))
    if candidate.proposal.score and not score:
        parts.append("Not scored again since the data, the names or the model changed; accept it to do so.")
    parts += [f"Status: {state.status_of(candidate)}", "", Text("Where it came from", "bold")]
    source: Candidate | None = candidate
    while source:
        parts.append(
            Text.assemble((f"{origin(state, source)}: ", look.DIM), look.prompt(source.prompt_set.text))
        )
        last, parents = source, source.proposal.parents
        source = state.candidates[parents[0]] if parents else None
    if last.proposal.reply is not None:
        parts.append(Text("The LLM had been shown, best first:", look.DIM))
        parts += [f"  {state.candidates[x].prompt_set.text}" for x in state.steps[last.step - 1].asked.shown]
    return parts


def origin(state: RunState, candidate: Candidate) -> str:
    proposal = candidate.proposal
    who = proposal.origin if proposal.reply is None else state.steps[candidate.step - 1].asked.llm
    how = proposal.reason or ("edited" if proposal.parents and who == "human" else None)
    return look.line(
        ", ".join(filter(None, [f"step {candidate.step}", "you" if who == "human" else who, how]))
    ).plain


def draft_editor(
    session: Session,
    title: str,
    text: str,
    hint: str,
    apply: Callable[[PromptSet], object],
    build: Callable[[str], PromptSet] = PromptSet.of,
    part: int | None = None,
) -> Editor:
    """An editor that scores as you type.

    `build` turns the typed text into a prompt set, whose text number `part` it is. `apply` gets the last one.
    """

    def judged(typed: str) -> tuple[PromptSet, Drafted | None]:
        """Raises `UserError` for a fault that is known so far."""
        if not typed:
            raise UserError(hint)
        draft = mend_set(whole := build(typed))
        if problem := form_problem(draft, {each.label for each in session.facts.classes}):
            raise UserError(f"Cannot be added yet: {problem}. {hint}")
        found = session.preview(Draft(whole, part), session.state.steering.banned_words)
        if isinstance(found, UserError):
            raise found
        if found and found.problem:
            raise UserError(f"Cannot be added: {found.problem} ({found.tokens[0]}/{found.tokens[1]} tokens).")
        return whole, found

    def readout(typed: str) -> list[Text]:
        try:
            _, found = judged(typed)
        except UserError as error:
            return [look.prose(str(error), look.WARN if typed else look.DIM)]
        return _scored(session, found) if found else [look.line(session.doing or "Scoring…", look.DIM)]

    return Editor(title, text, lambda typed: apply(judged(typed)[0]), readout)


def _scored(session: Session, draft: Drafted) -> list[Text]:
    state, metric = session.state, session.facts.settings.metric
    best = state.current_scores.get(session.facts.best.id) if session.facts.best else None

    def figures(score: Score, other: Score | None, split: str) -> Text:
        other = other or score
        return Text.assemble(
            f"{METRIC_NAMES[metric]} ",
            (percent(score.objective(metric)), "bold"),
            " (",
            look.change(score.objective(metric) - other.objective(metric)),
            f" against ★)  loss {score.loss:.2f} (",
            look.change(score.loss - other.loss, 2, lower_is_better=True),
            ")",
            (f"  {score.images:,} {split} images", look.DIM),
        )

    lines = [Text("No image has a label yet, so there is no score.", look.DIM)]
    if (score := draft.score) and score.images:
        lines = [
            figures(score, best, "train"),
            *([figures(score.val, best and best.val, "val")] if score.val else []),
        ]
    if twin := state.candidates.get(draft.twin or 0):
        lines.append(
            look.line(f"So far, it is the same as a prompt that is {state.status_of(twin)}.", look.WARN)
        )
    return [*lines, look.line("{}/{} tokens. The model sees: {}".format(*draft.tokens, draft.seen), look.DIM)]


def tinted(found: Occluded, part: int, metric: str, width: int, selected: Cut | None = None) -> list[Text]:
    """A template with each word coloured by its worth: the points that are lost without it."""
    scores, lines = dict(found.rows), [Text(), Text()]
    for index, word in enumerate(found.prompt_set.templates[part].split()):
        drawn, figure = look.prompt(word), Text()
        if without := scores.get(Cut(part, (index, index + 1))):
            points = round(found.score.objective(metric) - without.objective(metric), 1)
            if worth := points or round(without.loss - found.score.loss, 2):
                colour, shade = (look.GOOD, "#005f00") if worth > 0 else (look.BAD, "#5f0000")
                drawn.stylize(f"bold #ffffff on {shade}" if abs(points) >= 2 else colour)
            figure = look.change(points, 0 if abs(points) >= 1 else 1) if points else Text("0", look.DIM)
        if selected and selected.part == part and index in range(*selected.words or (index + 1,)):
            drawn.stylize("reverse")
        size = max(drawn.cell_len, figure.cell_len)
        if lines[-1].cell_len and lines[-1].cell_len + size > width:
            lines += [Text(), Text()]
        for line, text in zip(lines[-2:], (drawn, figure), strict=True):
            line.append_text(Text.assemble(text, " " * (size + 1 - text.cell_len)))
    for line in lines:
        line.rstrip()
    return lines


class OcclusionDialog(Dialog):
    """What a prompt set scores without each word. A removal makes a new candidate, which is then shown."""

    def __init__(self, session: Session, wanted: Occlude | Occluded) -> None:
        super().__init__("What each word is worth", "large")
        self._session, self._trail = session, [(0, wanted.prompt_set)]  # with the ids of those made here
        self.found = wanted if isinstance(wanted, Occluded) else None
        self._request = wanted if isinstance(wanted, Occlude) else Occlude(wanted.prompt_set, wanted.split)
        self._words = Canvas(self._sentence, "words")
        self._rows: Rows[tuple[Cut, Score]] = Rows(self._row, self._words.redraw)
        name = SHORT_NAMES[session.facts.settings.metric]
        self._rows.heading = Text(f" worth  {name:>4} without   loss without  word", look.DIM)

    def body(self) -> ComposeResult:
        yield self._words
        yield self._rows

    def on_mount(self) -> None:
        if not self.found:
            self._ask(self._request)

    def offers(self) -> Available:
        session, request = self._session, self._request
        if session.live and self.found and not session.waiting:
            words = self.found.prompt_set
            if row := self._rows.current:
                edit = (row[0].apply(words),)
                how = f"“{row[0].removed(words)}” deleted"
                yield Offer(
                    "reject", lambda: session.do(Submit(edit, self._parent_id(), how), self._made), "remove"
                )
                yield Offer(
                    "shorten", lambda: session.do(Shorten(words, self._parent_id()), self._made), "shorten"
                )
            yield Offer(
                "phrases", partial(self._ask, replace(request, span=_PHRASE if request.span < 2 else 1))
            )
            if session.state.selection.val:
                other = replace(request, split="val" if request.split == "train" else "train")
                yield Offer("split", partial(self._ask, other))
        yield from history_offers(session)
        yield from super().offers()
        yield from self.finders()

    def status(self, width: int) -> list[Text]:
        busy = self._session.doing or "Working…" if self._session.waiting else ""
        more = f"{self.keys['palette']} can also shorten it, or try phrases." if self._session.live else ""
        return [host(self).message or look.line(busy or more, look.DIM)]

    def show(self) -> None:
        standing = [words for id_, words in self._trail if id_ not in self._session.state.undone][-1]
        if standing != self._request.prompt_set:
            self._ask(replace(self._request, prompt_set=standing))
        if found := self.found:
            self._rows.empty = "There is no word to remove."
            self._rows.fill(found.rows)
            figures = spelled(found.score, self._session.facts.settings.metric)
            self.box.border_subtitle = (
                f"{figures}, on {found.score.images:,} {SIDE_NAMES[found.split]} images"
            )
            self._words.styles.height = min(len(self._sentence(self._rows.size.width or 70, 0)), 10)
        self._words.redraw()
        super().show()

    def _ask(self, request: Occlude) -> None:
        self._request = request
        self._session.do(request, partial(setattr, self, "found"))

    def _parent_id(self) -> int | None:
        candidates, shown = self._session.state.candidates.values(), self._request.prompt_set
        return next((each.id for each in reversed(candidates) if each.prompt_set.words_only == shown), None)

    def _made(self, changed: Changed) -> None:
        state = self._session.state
        if made := state.candidates.get(changed.records[0] if changed.records else 0):
            self._trail.append((made.id, made.prompt_set))
            if score := state.current_scores.get(made.id):
                self._session.say(f"Added to the memory: {spelled(score, state.settings.metric)}.")
        elif changed.message:
            self._session.say(changed.message)

    def _sentence(self, width: int, height: int) -> list[Text]:
        if not (found := self.found):
            return [look.prompt(self._request.prompt_set.text)]
        row, metric = self._rows.current, self._session.facts.settings.metric
        part = row[0].part if row and row[0].part < len(found.prompt_set.templates) else 0
        return [*tinted(found, part, metric, width, row[0] if row else None), Text()]

    def _row(self, row: tuple[Cut, Score], width: int) -> list[Text]:
        assert self.found
        (cut, score), whole, metric = row, self.found.score, self._session.facts.settings.metric
        head = Text.assemble(
            look.change(whole.objective(metric) - score.objective(metric), width=6),
            f"{percent(score.objective(metric)):>14}{score.loss:7.2f}",
            (f" ({score.loss - whole.loss:+.2f})  ".replace("-", "−"), look.DIM),
        )
        return look.hanging(head, look.prompt(cut.removed(self.found.prompt_set)), width)


def word_diff(first: str, second: str) -> Text:
    """In the marks of `git diff --word-diff`, which need no colour."""
    old, new = (re.findall(rf"{CLASS}|[\w'-]+|\S", text) for text in (first, second))
    parts = []
    for kind, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            parts.append(look.prompt(" ".join(old[i:j])))
        if kind in ("delete", "replace"):
            parts.append(look.line(f"[-{' '.join(old[i:j])}-]", look.BAD))
        if kind in ("insert", "replace"):
            parts.append(look.line(f"{{+{' '.join(new[k:m])}+}}", look.GOOD))
    return Text(" ").join(parts)


def analyse(session: Session, request: Compare | FindMistakes) -> None:
    """Opens the finding when it comes, unless the user has gone on to another dialog."""
    screen = session.screen.app.screen

    def arrived(found: object) -> None:
        assert isinstance(found, Compared | MistakesFound)
        if screen.is_active:
            if isinstance(screen, Viewer):
                screen.close()
            session.open(images_of(session, found))
        else:
            session.say(f"Done: {found.narration}. The palette's “findings” opens it.")

    session.do(request, arrived)


def images_of(session: Session, found: Compared | MistakesFound) -> Viewer:
    """The images that a prompt set gets wrong, or on which two differ."""
    by_name = {each.name: each.label for each in session.facts.classes}
    labels, metric = [by_name.get(name, name) for name in found.classes], session.facts.settings.metric
    other: Side = "val" if found.split == "train" else "train"
    more = list[Offer]()
    if isinstance(found, MistakesFound):
        request: Compare | FindMistakes = FindMistakes(found.prompt_set, other)
        title, sets = f"Mistakes on the {SIDE_NAMES[found.split]} images", [("prediction", found.prompt_set)]
        items = [ImageRow.of(each, labels) for each in found.mistakes]
        about = [look.prompt(found.prompt_set.text), _weakest(found.classes, found.recall, metric)]
    else:
        request = Compare(found.first, found.second, other)
        title, sets = "Compare", [("A", found.first), ("B", found.second)]
        gain, loss = kind_of(metric).effects
        items = [
            ImageRow.of(x, labels, text=y)
            for y, side in ((gain, found.fixed), (loss, found.broken))
            for x in side
        ]
        about = _comparison(found, metric)
    if session.live and session.state.selection.val:
        more.append(Offer("split", partial(analyse, session, request)))
    return Viewer(session, title, items, 0, sets, about, more)


def _weakest(names: Sequence[str], recall: Sequence[tuple[int, int]], metric: str) -> Text:
    shares = sorted(
        (right / total, name) for name, (right, total) in zip(names, recall, strict=False) if total
    )
    listed = ", ".join(f"{name} {share:.0%}" for share, name in shares[:10])
    return look.line(
        f"{kind_of(metric).outcome_figure} by class, worst first: {listed}",
        look.DIM,
    )


def _comparison(found: Compared, metric: str) -> list[Text]:
    figures = [f"{name} {spelled(score, metric)}" for name, score in zip("AB", found.scores, strict=True)]
    if found.held_out:
        figures = [
            f"{name} estimate {estimate_text(x)}" for name, x in zip("AB", found.estimates, strict=False)
        ]
    images = "training images, each held out" if found.held_out else f"{SIDE_NAMES[found.split]} images"
    flatters = (
        " A prompt picked on them flatters itself." if found.split == "train" and not found.held_out else ""
    )
    return [
        Text.assemble(("A → B  ", look.DIM), word_diff(found.first.text, found.second.text)),
        Text(".  ".join(figures)),
        Text(found.verdict, f"bold {look.GOOD if found.p_value < 0.05 else look.WARN}"),
        Text(f"{kind_of(metric).paired_test}, on {images}.{flatters}", look.DIM),
    ]
