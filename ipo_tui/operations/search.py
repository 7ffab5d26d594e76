"""Operations on the search: starting and pausing it, its settings, and what its LLM is told."""

from collections.abc import Mapping
from dataclasses import replace

from ipo_tui.errors import UserError
from ipo_tui.llm.specs import check_captioner, check_spec, redact
from ipo_tui.operations.base import Change, Priority
from ipo_tui.operations.context import Changed, Context
from ipo_tui.prompts.meta_template import check_template
from ipo_tui.prompts.protocols import Reply
from ipo_tui.prompts.text import one_line, plain
from ipo_tui.run.creation import absolute, check_budget
from ipo_tui.run.options import refuse_without_effect, with_options
from ipo_tui.run.records import (
    Consulted,
    Event,
    PromptStatus,
    Replied,
    RunStatus,
    StagesQueued,
    StatusChanged,
)
from ipo_tui.run.steering import Judged, Noted, Recaptioned, Templated, Tuned
from ipo_tui.search.replies import checked_reply
from ipo_tui.search.strategy import accept_the_rest, next_move
from ipo_tui.settings import Settings
from ipo_tui.stored import stored
from ipo_tui.vision.specs import absolute_model


@stored("go")
class Go(Change):
    """Starts the search. Pending candidates are accepted first, unless `stages` are given."""

    auto: bool  # False takes one step
    stages: tuple[str, ...] = ()  # take these first, or instead of the one step

    priority = Priority.AT_ONCE

    def run(self, context: Context) -> Changed:
        state = context.state
        if state.run.status is RunStatus.RUNNING and not self.stages and self.auto <= state.run.auto:
            return Changed(searching=True)
        events = [] if self.stages else accept_the_rest(state)
        if events and not self.auto and state.settings.llm == "none" and next_move(state) is None:
            # There is no step to take, so this is the user's own verdict, which undo can take back.
            return context.steer(Judged(accept=tuple(x.id for x in state.having(PromptStatus.PENDING))))
        if list(self.stages) != state.queue:
            events.append(StagesQueued(self.stages))
        events.append(StatusChanged(RunStatus.RUNNING, auto=self.auto))
        return replace(context.record(events), searching=True)


@stored("pause")
class Pause(Change):
    priority = Priority.AT_ONCE

    def run(self, context: Context) -> Changed:
        if context.state.run.status is not RunStatus.RUNNING:
            return Changed()
        return context.record([StatusChanged(RunStatus.PAUSED)])


@stored("quit")
class Quit(Pause):
    """Pauses, and lets the worker exit and free its device."""


@stored("respond")
class Respond(Change):
    """Stores an LLM's reply to the request that a run with `--llm manual` waits at, and goes on."""

    text: str
    auto: bool | None = None  # whether to keep stepping; None does as the run did before the request
    request: int | None = None  # the `seq` of the request that was answered; None is the open one

    def run(self, context: Context) -> Changed:
        waiting = context.state.request
        if self.request is not None and (waiting is None or waiting[0] != self.request):
            raise UserError("That request is no longer open; the reply was not stored.")
        reply = Reply(0, redact(checked_reply(context.state, self.text)))
        assert waiting
        asked = waiting[1]
        event: Event = Replied(reply)
        if asked.key:
            event = Consulted(asked.key, "manual", asked.text, reply, None, asked.sheets, asked.about)
        running = StatusChanged(RunStatus.RUNNING, auto=asked.auto if self.auto is None else self.auto)
        return replace(context.record([event, running]), searching=True)


@stored("tune")
class Tune(Change):
    """Changes the settings that may change during a run."""

    tuned: Tuned

    @classmethod
    def of(cls, before: Settings, options: Mapping[str, str]) -> "Tune":
        """From the text of flags or form fields. Keys and paths are checked here, in the user's shell."""
        after = with_options(before, options)
        refuse_without_effect(after, options)
        if after.llm != before.llm:
            check_spec(after.llm)
            after = replace(after, llm=absolute(after.llm))
        if after.captioner != before.captioner:
            check_captioner(after.chosen_captioner)
            after = replace(after, captioner=absolute(after.captioner))
        if after.model != before.model:
            after = replace(after, model=absolute_model(after.model))
        check_budget(after)
        return cls(Tuned.of(after))

    def run(self, context: Context) -> Changed:
        before = context.state.settings
        after = self.tuned.onto(before)
        if after.llm != before.llm:
            check_spec(after.llm)  # a worker that is already there may lack the key
        check_budget(after)
        if after.llm == "auto":
            context.models.choose_llm()
        if after.device != before.device:
            from ipo_tui.vision.devices import choose_device

            choose_device(after.device)
        return context.steer(self.tuned)


@stored("note")
class Note(Change):
    """Sets the note that stands in every meta-prompt. An empty one removes it."""

    text: str

    def run(self, context: Context) -> Changed:
        return context.steer(Noted(plain(self.text).strip()))


@stored("set_template")
class SetTemplate(Change):
    """Sets the meta-prompt's template. An empty one brings back the default."""

    text: str

    def run(self, context: Context) -> Changed:
        check_template(self.text)
        return context.steer(Templated(plain(self.text).strip()))


@stored("recaption")
class Recaption(Change):
    """Sets a training image's caption. An empty one leaves the image out of the meta-prompt."""

    path: str
    text: str

    def run(self, context: Context) -> Changed:
        return context.steer(Recaptioned(self.path, one_line(self.text)))
