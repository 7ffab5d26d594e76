"""The prompt editor, which scores as you type."""

import time
from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Input, Static

from ipo_tui.errors import UserError
from ipo_tui.operations.prompts import Draft
from ipo_tui.prompts.figures import METRIC_NAMES, percent
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.prompts.text import mend_set, one_line
from ipo_tui.prompts.validation import form_problem
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.external import edited
from ipo_tui.ui.session import Ended, Session

SETTLE = 0.12  # seconds without a key press before a draft is sent


class Editor(Dialog):
    """`build` turns the typed line into the prompt set to score, and `apply` takes the finished one."""

    BINDINGS: ClassVar[list[BindingType]] = bindings("Typing")
    HINTS = (("enter", "add"),)

    def __init__(
        self,
        session: Session,
        title: str,
        text: str,
        apply: Callable[[PromptSet], None],
        build: Callable[[str], PromptSet] = PromptSet.of,
        hint: str = "Write <CLASS>, or just {}, where the class's name goes.",
        part: int | None = None,
    ) -> None:
        super().__init__(title)
        self._session, self._apply, self._build, self._hint = session, apply, build, hint
        self._part = part
        self._input = Input(one_line(text), compact=True, select_on_focus=False)
        self._readout = Static(id="readout")
        self._typed_at = 0.0
        self._sent: tuple[str, int] | None = None  # the text, and the context that it was sent in
        self._submitting = False

    def body(self) -> ComposeResult:
        yield self._input
        yield self._readout

    def on_mount(self) -> None:
        self._session.link.start_worker()
        self.set_interval(0.03, self._follow)

    def on_input_changed(self) -> None:
        self._typed_at, self._submitting = time.monotonic(), False
        self._follow()

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_external(self) -> None:
        self._input.value = one_line(edited(self, self._input.value))

    def action_submit(self) -> None:
        self._submitting, self._typed_at = True, 0.0
        self._follow()

    def _problem(self, prompt_set: PromptSet) -> str | None:
        """What can be told without the model."""
        draft, state = mend_set(prompt_set), self._session.state
        word = state.steering.banned_word_in(draft)
        return form_problem(draft, {each.label for each in state.classes}) or (word and f"“{word}” is banned")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # One line needs no second key beside enter.
        return action != "submit" and super().check_action(action, parameters)

    def _follow(self) -> None:
        text = self._input.value
        try:
            prompt_set = self._build(text) if text.strip() else None
        except UserError as error:
            self._show(look.line(str(error), look.BAD))
            return
        if prompt_set is None:
            self._show(look.prose(self._hint, look.DIM))
            return
        draft = text, self._session.state.context_at
        if draft != self._sent and time.monotonic() - self._typed_at >= SETTLE:
            self._sent = draft
            self._session.query(Draft(prompt_set, self._part))
        answer = self._session.answer() if draft == self._sent else None
        if answer is None and (problem := self._problem(prompt_set)):
            answer = Ended(error=problem)
        self._show(self._describe(answer))
        # An invalid text stays, to be mended. A loaded model says so at once; a loading one is not awaited.
        beat = self._session.heartbeat
        if self._submitting and (
            not (answer.error or answer.result.problem) if answer else not (beat and beat.loaded)
        ):
            self._submitting = False
            self.action_close()
            self._apply(prompt_set)

    def _show(self, text: Text) -> None:
        if text != self._readout.content:
            self._readout.update(text, layout=False)

    def _describe(self, answer: Ended | None) -> Text:
        waiting = look.line(self._session.doing or "Scoring…", look.DIM)
        if answer is None:
            return waiting
        state, parts = self._session.state, [waiting]
        if answer.error:
            return look.line(f"Cannot be added: {answer.error}", look.BAD)
        drafted = answer.result
        if drafted.problem:
            parts = [look.line(f"Cannot be added: {drafted.problem}", look.BAD)]
        elif drafted.score and not drafted.score.images:
            parts = [Text("No image has a label yet, so there is no score.", look.DIM)]
        elif score := drafted.score:
            best = state.current_scores.get(state.best.id) if state.best else None
            parts = [self._figures(score, best, "train")]
            parts += [self._figures(score.val, best and best.val, "val")] if score.val else []
        if drafted.tokens:
            used, limit = drafted.tokens
            count = (f"{used}/{limit} tokens", look.BAD if used > limit else "")
            parts.append(
                Text.assemble(count, (" · the model sees: ", look.DIM), look.line(drafted.seen or ""))
            )
        if twin := state.candidates.get(drafted.twin or 0):
            parts.append(look.line(f"Reads the same as a prompt that is {state.status_of(twin)}.", look.WARN))
        return look.lines(*parts)

    def _figures(self, score: Score, best: Score | None, split: str) -> Text:
        metric, best = self._session.state.settings.metric, best or score
        return Text.assemble(
            f"{METRIC_NAMES[metric].split()[0]} ",
            (percent(score.objective(metric)), "bold"),
            " (",
            look.change(score.objective(metric) - best.objective(metric)),
            " from the best)  loss ",
            (f"{score.loss:.2f}", "bold"),
            " (",
            look.change(score.loss - best.loss, 2, lower_is_better=True),
            ")",
            (f"  {score.images} {split} images", look.DIM),
        )
