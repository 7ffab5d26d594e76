"""A person's changes to a run: add prompts, steer, undo."""

from dataclasses import dataclass, replace
from functools import partial

from ipo_tui.errors import UserError
from ipo_tui.history import steering as s
from ipo_tui.history.commands import Ack, Submit
from ipo_tui.history.events import HUMAN_ORIGIN, Event, PromptStatus, Proposed, Redone, Undone
from ipo_tui.history.integrity import named_candidates
from ipo_tui.history.narration import narrate
from ipo_tui.history.state import Candidate, RunState
from ipo_tui.llm.specs import check_spec
from ipo_tui.prompts.sets import SEED, PromptSet, check_class_name
from ipo_tui.prompts.text import mend_set, one_line, plain
from ipo_tui.prompts.validation import Validator
from ipo_tui.runs.creation import absolute, check_budget
from ipo_tui.search.intake import scored, vet
from ipo_tui.search.meta_prompt import check_template
from ipo_tui.vision.specs import absolute_model
from ipo_tui.worker.context import reconcile, rescored
from ipo_tui.worker.journal import StoredJournal
from ipo_tui.worker.models import Models


@dataclass(frozen=True)
class Curation:
    journal: StoredJournal
    models: Models

    def submit(self, command: int, submit: Submit) -> None:
        scorers, state = reconcile(self.journal, self.models), self.journal.state()
        parent = state.candidates.get(submit.parent or 0)
        parents = (parent.id,) if parent else ()
        replaces = parent.id if parent and state.status_of(parent) is PromptStatus.PENDING else None
        offers = [
            Proposed(each, HUMAN_ORIGIN, PromptStatus.ACCEPTED, submit.how, parents, replaces)
            for each in submit.prompt_sets
        ]
        for offer in offers:
            self._refuse_novel(state, offer.prompt_set)
        events: list[Event] = list(proposals := scored(scorers, vet(state, scorers, offers)))
        # Typing a prompt again asks for it: its twin goes into the memory.
        twins = {id_ for each in proposals if each.status is PromptStatus.DUPLICATE for id_ in each.parents}
        events += rescored(state, scorers, twins)
        outside = [
            id_ for id_ in twins if state.status_of(state.candidates[id_]) is not PromptStatus.ACCEPTED
        ]
        events += [s.Judged(accept=tuple(sorted(outside)))] if outside else []
        events += scorers.embedded(state, submit.prompt_sets)
        self.journal.settle(command, partial(_with_choice, events, parent, scorers.context))

    def act(self, command: int, action: s.Action) -> None:
        state = self.journal.state()
        named = named_candidates(action)
        for id_ in named:
            if id_ not in state.candidates or state.candidates[id_].proposal.score is None:
                raise UserError("That prompt has no score; edit it to make it valid.")
        if any(id_ not in state.current_scores for id_ in named):
            self.journal.append(rescored(state, reconcile(self.journal, self.models), named))
            state = self.journal.state()
        action = self._checked(state, action)
        self.journal.settle(command, [action], Ack(message=narrate(action, state)))
        self._follow_names(state)

    def undo(self, command: int, redo: bool) -> None:
        state = self.journal.state()
        stack = state.redoable if redo else state.undoable
        if not stack:
            raise UserError(f"There is nothing to {'redo' if redo else 'undo'}.")
        event = Redone(stack[-1]) if redo else Undone(stack[-1])
        self.journal.settle(command, [event], Ack(message=narrate(event, state)))
        self._follow_names(state)

    def _follow_names(self, before: RunState) -> None:
        if self.journal.state().classes != before.classes:
            reconcile(self.journal, self.models)

    def _checked(self, state: RunState, action: s.Action) -> s.Action:
        seed = state.seed.id if state.seed else None
        match action:
            case s.Judged(_, ids) if seed in ids:
                raise UserError("The seed prompt stays: every other prompt is measured against it.")
            case s.Banned(candidate, True) if candidate == seed:
                raise UserError("The seed prompt stays: every other prompt is measured against it.")
            case s.Chosen(candidate):
                accepted = state.status_of(state.candidates[candidate]) is PromptStatus.ACCEPTED
                if not accepted or candidate not in state.current_scores:
                    raise UserError("Only an accepted prompt can be the result.")
                return s.Chosen.among(candidate, state.current_scores, state.settings.metric)
            case s.WordsBanned(words):
                return s.WordsBanned(tuple(dict.fromkeys(filter(None, map(one_line, words)))))
            case s.Noted(text):
                return s.Noted(plain(text).strip())
            case s.Templated(text):
                check_template(text)
                return s.Templated(plain(text).strip())
            case s.Recaptioned(path, text):
                return s.Recaptioned(path, one_line(text))
            case s.Renamed(label, name):
                self._check_name(state, label, one_line(name))
                return s.Renamed(label, one_line(name))
            case s.Tuned():
                if action.llm != state.settings.llm:
                    check_spec(action.llm)
                if action.llm == "auto":
                    self.models.choose_llm()
                if action.model and action.model != state.settings.model:
                    action = replace(action, model=absolute_model(action.model))
                if action.device and action.device != state.settings.device:
                    from ipo_tui.vision.devices import choose_device

                    choose_device(action.device)
                check_budget(action.onto(state.settings))
                return replace(action, llm=absolute(action.llm))
            case s.NovelDescribed(sentences):
                if any(each.label not in _novel_labels(state) for each in sentences):
                    raise UserError(
                        "Sentences of base classes belong in a prompt set, where they are scored."
                    )
                described = mend_set(SEED.with_sentences(sentences))
                self.models.scoring().require(described)
                return replace(action, sentences=described.sentences)
        return action

    def _check_name(self, state: RunState, label: str, name: str) -> None:
        if all(each.label != label for each in state.classes):
            raise UserError(f"No class has the label {label!r}.")
        check_class_name(state.classes, label, name)
        classes = [replace(each, name=name) if each.label == label else each for each in state.classes]
        validator = Validator(self.models.embedder().tokens, classes)
        for prompt_set in (SEED, state.result or SEED):
            if problem := validator.problem(prompt_set):
                raise UserError(f"With that name, “{prompt_set.text}” is {problem}.")

    @staticmethod
    def _refuse_novel(state: RunState, prompt_set: PromptSet) -> None:
        novel = _novel_labels(state)
        if any(sentence.label in novel for sentence in prompt_set.sentences):
            raise UserError(
                "Sentences of novel classes stay out of the memory; edit them under class sentences."
            )


def _with_choice(events: list[Event], parent: Candidate | None, context: str, state: RunState) -> list[Event]:
    """An edit of a fitted result takes its place whatever it scores, or a removed sentence would live on."""
    leading = {each.candidate for each in state.steering.choices[-1:]} | {state.best and state.best.id}
    edit = events[0] if events else None
    if not (parent and parent.prompt_set.centring and parent.id in leading and isinstance(edit, Proposed)):
        return events
    id_, scores = state.last.seq + 1, state.scores.get(context, {})
    if edit.score:
        return [*events, s.Chosen.among(id_, scores | {id_: edit.score}, state.settings.metric)]
    if edit.status is PromptStatus.DUPLICATE and edit.parents and edit.parents[0] in scores:
        return [*events, s.Chosen.among(edit.parents[0], scores, state.settings.metric)]
    return events


def _novel_labels(state: RunState) -> set[str]:
    return {state.selection.classes[index].label for index in state.selection.novel}
