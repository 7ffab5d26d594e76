"""A person's changes to a run: add prompts, steer, undo."""

from dataclasses import dataclass, replace
from functools import partial

from ipo_tui.errors import UserError
from ipo_tui.prompts.set_file import NEW_WEIGHT
from ipo_tui.prompts.sets import CLASS, PromptSet, Sentence
from ipo_tui.prompts.text import mend_set
from ipo_tui.run import steering as s
from ipo_tui.run.commands import Ack, Submit
from ipo_tui.run.fold import named_candidates
from ipo_tui.run.narration import narrate
from ipo_tui.run.records import HUMAN_ORIGIN, Event, PromptStatus, Proposed, Redone, Undone
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.search.intake import Scorers, scored, vet
from ipo_tui.worker.checks import checked, novel_labels
from ipo_tui.worker.context import reconcile, rescored
from ipo_tui.worker.journal import StoredJournal
from ipo_tui.worker.models import Models


@dataclass(frozen=True)
class Curation:
    journal: StoredJournal
    models: Models

    def submit(self, command: int, submit: Submit) -> None:
        scorers, state = reconcile(self.journal, self.models), self.journal.state()
        parent, sets = state.candidates.get(submit.parent or 0), submit.prompt_sets
        # A single prompt's edit is one more candidate. Any other edit is what the person wants to get.
        is_edit = (
            parent
            and len(sets) == 1
            and (submit.as_result or not (parent.prompt_set.is_single and sets[0].is_single))
        )
        novel: list[Event] = []
        labels = novel_labels(state)
        if parent and is_edit:
            whole = _as_edit(state, mend_set(sets[0]), parent)
            unknown = {x.label for x in whole.sentences} - {x.label for x in state.classes}  # refused below
            sets = (whole.among({each.label for each in state.classes} - labels | unknown),)
            described = tuple(each for each in whole.sentences if each.label in labels)
            if described and described != state.steering.novel.sentences:
                novel = [checked(state, self.models, s.NovelDescribed(described))]
        if any(each.label in labels for prompt_set in sets for each in prompt_set.sentences):
            raise UserError(
                "Sentences of novel classes stay out of the memory; edit them under class sentences."
            )
        parents = (parent.id,) if parent else ()
        offers = [Proposed(each, HUMAN_ORIGIN, PromptStatus.ACCEPTED, submit.how, parents) for each in sets]
        events = [*_admitted(state, scorers, offers), *novel]
        self.journal.settle(command, partial(_as_one_action, [], events) if is_edit else events)

    def act(self, command: int, action: s.Action) -> None:
        state = self.journal.state()
        named = named_candidates(action)
        for id_ in named:
            if id_ not in state.candidates or state.candidates[id_].proposal.score is None:
                raise UserError("That prompt has no score; edit it to make it valid.")
        if any(id_ not in state.current_scores for id_ in named):
            self.journal.append(rescored(state, reconcile(self.journal, self.models), named))
            state = self.journal.state()
        action = checked(state, self.models, action)
        edit = self._without_banned_words(state, action) if isinstance(action, s.WordsBanned) else []
        self.journal.settle(
            command, partial(_as_one_action, [action], edit), Ack(message=narrate(action, state))
        )

    def undo(self, command: int, redo: bool) -> None:
        state = self.journal.state()
        stack = state.redoable if redo else state.undoable
        if not stack:
            raise UserError(f"There is nothing to {'redo' if redo else 'undo'}.")
        event = Redone(stack[-1]) if redo else Undone(stack[-1])
        self.journal.settle(command, [event], Ack(message=narrate(event, state)))

    def _without_banned_words(self, state: RunState, ban: s.WordsBanned) -> list[Event]:
        """The result as an edit that drops those texts. A single prompt just gives way to the next."""
        best, steering = state.best, state.steering.after(ban)
        if not best or best.prompt_set.is_single or not steering.banned_word_in(best.prompt_set):
            return []
        templates = tuple(filter(steering.allows, best.prompt_set.templates)) or (CLASS,)
        sentences = tuple(each for each in best.prompt_set.sentences if steering.allows(each.text))
        left = replace(best.prompt_set, templates=templates, sentences=sentences)
        offer = Proposed(left, HUMAN_ORIGIN, PromptStatus.ACCEPTED, "without banned words", (best.id,))
        return _admitted(replace(state, steering=steering), reconcile(self.journal, self.models), [offer])


def _admitted(state: RunState, scorers: Scorers, offers: list[Proposed]) -> list[Event]:
    events: list[Event] = list(proposals := scored(scorers, vet(state, scorers, offers)))
    # Typing a prompt again asks for it: its twin goes into the memory.
    twins = {id_ for each in proposals if each.status is PromptStatus.DUPLICATE for id_ in each.parents}
    outside = [id_ for id_ in twins if state.status_of(state.candidates[id_]) is not PromptStatus.ACCEPTED]
    events += rescored(state, scorers, twins)
    return events + ([s.Judged(accept=tuple(sorted(outside)))] if outside else [])


def _as_edit(state: RunState, edit: PromptSet, parent: Candidate) -> PromptSet:
    """A text file does not say who wrote a sentence, nor how the set was fitted. Its original does."""
    before = {(each.label, each.text): each for each in state.completed(parent.prompt_set).sentences}

    def attributed(sentence: Sentence) -> Sentence:
        old = before.get((sentence.label, sentence.text))
        if sentence.source:
            return sentence
        if old is None:
            return replace(
                sentence, source=HUMAN_ORIGIN, pinned=sentence.pinned or sentence.weight != NEW_WEIGHT
            )
        weighed = bool(edit.centring and old.source) and old.weight != sentence.weight
        return replace(
            sentence,
            source=old.source,
            pinned=sentence.pinned or weighed or (old.pinned and bool(old.source)),
        )

    centring, fitted = edit.centring, parent.prompt_set.centring
    if centring and fitted and not centring.recipe:
        centring = replace(centring, recipe=fitted.recipe)
    return PromptSet(edit.templates, tuple(map(attributed, edit.sentences)), centring)


def _as_one_action(first: list[Event], edit: list[Event], state: RunState) -> list[Event]:
    """Makes the edit, which is its list's first event, the result. One undo takes all of it back."""
    events, start = [*first, *edit], state.last.seq + 1
    if edit and isinstance(proposal := edit[0], Proposed):
        if proposal.score:
            events.append(s.Chosen(start + len(first), firm=True))
        elif proposal.status is PromptStatus.DUPLICATE:
            events.append(s.Chosen(proposal.parents[0], firm=True))
    undoable = [
        seq
        for seq, each in enumerate(events, start)
        if isinstance(each, s.Action) or (isinstance(each, Proposed) and each.score)
    ]
    return [
        replace(each, follows=undoable[0]) if isinstance(each, s.Caused) and seq in undoable[1:] else each
        for seq, each in enumerate(events, start)
    ]
