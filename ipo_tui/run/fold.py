"""The one fold from records to a run's state: in full, at any moment for replay, and checked for import."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise

from ipo_tui.analysis.confusion import ConfusionMatrix
from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.data.edits import Added, DataEdit
from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import Estimated, ExamplesFitted
from ipo_tui.prompts.text import one_line
from ipo_tui.run import records as e
from ipo_tui.run import steering as s
from ipo_tui.run.records import Finding
from ipo_tui.run.state import Candidate, RunState, Step, Usage
from ipo_tui.run.steering import Action, Caused, Judged, Steering, Thresholded, Tuned


def fold(records: Iterable[e.Record]) -> RunState:
    rest = iter(records)
    first = next(rest, None)
    if first is None or not isinstance(first.event, e.Created):
        raise ValueError("a history begins with a `created` record")
    state = RunState(first.event, first, steering=_unsteered(first.event), created_at=first.time)
    for record in rest:
        advance(state, record)
    return state


def advance(state: RunState, record: e.Record) -> None:
    """Fold one more record into `state`. Raises `LookupError` or `ValueError` if it cannot follow."""
    ranked, state.ranked, state.last = state.ranked, None, record
    before = state.steering
    _apply(state, record)
    if (before.edits, before.names) != (state.steering.edits, state.steering.names):
        state.edited_at = record.seq
    if ranked is not None:
        state.ranked = _still_ranked(state, record, ranked)


def _still_ranked(state: RunState, record: e.Record, ranked: list[Candidate]) -> list[Candidate] | None:
    """The memory after the records of an ordinary step, which need no sorting of it all."""
    event, scores, metric = record.event, state.current_scores, state.created.settings.metric
    if isinstance(event, e.Asked | e.Replied | e.StepEnded | Estimated | ExamplesFitted):
        return ranked
    if not isinstance(event, e.Proposed) or event.replaces is not None:
        return None
    new = state.candidates[record.seq]
    if new.id in scores and state.status_of(new) is e.PromptStatus.ACCEPTED:
        insort(ranked, new, key=lambda each: scores[each.id].rank(metric))
    return ranked


def _apply(state: RunState, record: e.Record) -> None:
    match event := record.event:
        case e.Proposed():
            _propose(state, record, event)
        case e.Replied(reply, usd):
            step = state.steps[-1]
            state.steps[-1] = replace(step, replies=(*step.replies, event), usage=step.usage.plus(reply, usd))
            state.usage = state.usage.plus(reply, usd)
        case e.Asked():
            spent = state.steps.pop().usage if state.open_step else Usage()
            state.steps.append(Step(len(state.steps) + 1, record.seq, event, usage=spent))
        case e.LlmChosen():
            state.chosen_llm = event
        case e.TextOnly(llm):
            state.text_only.add(llm)
        case e.Requested():
            if event.key is None and not state.open_step:
                raise ValueError("a request belongs to an open step or to a stage")
            state.requested = record.seq, event
        case e.StepEnded():
            state.steps[-1], state.moved = replace(state.steps[-1], ended=True), True
        case e.Rescored(candidate, context, score):
            state.scores.setdefault(context, {})[state.candidates[candidate].id] = score
        case e.Captioned(path, _, reply, usd):
            if not reply.only_reasoned:
                state.written_captions[path] = "" if reply.refused else one_line(reply.text)
            state.usage = state.usage.plus(reply, usd)
        case e.Consulted(key, _, _, reply, usd):
            if event.about and not reply.only_reasoned:
                state.descriptions.append(event)
            state.consulted[key] = (*state.consulted.get(key, ()), reply)
            state.usage = state.usage.plus(reply, usd)
        case e.RoundEnded():
            state.rounds.append(event)
            state.described_before = len(state.descriptions)
        case e.Embedded(_, labels):
            whole = event.whole(state.embedded)
            if not labels or not whole.embeddings or len(whole.embeddings) % (2 * len(labels)):
                raise ValueError("embeddings have one row for each label")
            state.embedded = whole
        case Estimated(context, key):
            state.estimates[context, key, event.residual] = event
        case ExamplesFitted(context, key, offsets, weights):
            if not offsets or not weights or len(weights) % (2 * len(offsets)):
                raise ValueError("the examples have one row for each label")
            state.fitted_examples[context, key] = event
        case e.StagesQueued(stages):
            state.queue = list(stages)
        case e.StageEnded(stage):
            state.stages.pop(stage, None)
            state.stages[stage] = state.steps_done
            state.moved |= stage != e.DESCRIPTIONS  # nobody asks for that one
            if state.queue[:1] == [stage]:
                del state.queue[0]
        case e.StatusChanged():
            state.run, state.resumed_at, state.moved = event, state.steps_done, False
            if event.status is e.RunStatus.RUNNING:
                state.requested = None
        case e.ContextChanged():
            state.context, state.context_at = event, record.seq
            state.contexts[event.context] = event
        case e.Forked(run):
            state.forked_from = run
        case e.Inherited():
            state.inherited = event
        case e.Undone(seq):
            state.undoable.remove(seq)
            state.redoable.append(seq)
            state.undone.add(seq)
            _steer_again(state)
        case e.Redone(seq):
            state.redoable.remove(seq)
            state.undoable.append(seq)
            state.undone.remove(seq)
            _steer_again(state)
        case Evaluated():
            state.tested.update(row.key for row in event.rows)
            if not event.overrides:
                state.findings.append(record)
        case ConfusionMatrix(prompt_set, "test"):
            state.tested.add(prompt_set.key)
            state.findings.append(record)
        case _ if isinstance(event, Finding):
            state.findings.append(record)
        case Tuned():
            before, residual = _for_sentences(state), state.uses_examples
            _act(state, record.seq, event)
            state.tuned_at = state.steps_done
            if _for_sentences(state) != before:  # the stage is due again
                state.stages.pop("sentences", None)
            # Estimates of the first format do not say whether they have examples, so a change drops them.
            # A change that is itself of that format, and so has no captioner, leaves them.
            if state.uses_examples != residual and event.captioner is not None:
                state.estimates = {key: each for key, each in state.estimates.items() if key[2] is not None}
        case Added(_, classes) if classes:
            _act(state, record.seq, event)
            state.stages.pop("sentences", None)
        case _ if isinstance(event, Action):
            _act(state, record.seq, event)
        case _:
            raise ValueError("a history has one `created` record")


def _for_sentences(state: RunState) -> tuple[object, ...]:
    settings = state.settings
    return settings.sentences, settings.sources, settings.rounds


def _propose(state: RunState, record: e.Record, event: e.Proposed) -> None:
    state.candidates[record.seq] = Candidate(record.seq, record.step, event)
    if event.reply is not None:
        step = state.steps[-1]
        state.steps[-1] = replace(step, candidates=(*step.candidates, record.seq))
    if event.score and event.context and event.fingerprint:
        state.scores.setdefault(event.context, {})[record.seq] = event.score
        state.fingerprints.setdefault(event.fingerprint, record.seq)
        if event.origin == e.HUMAN_ORIGIN:
            _act(state, record.seq, event)


def _act(state: RunState, seq: int, action: Action | e.Proposed) -> None:
    state.actions[seq] = action
    if _follows(action) is None:
        state.undoable.append(seq)
        state.redoable.clear()
    if isinstance(action, DataEdit):
        state.edited = None
    state.steering = _steer(state.steering, action)


def _steer(steering: Steering, action: Action | e.Proposed) -> Steering:
    if not isinstance(action, e.Proposed):
        return steering.after(action)
    return steering if action.replaces is None else steering.after(Judged(reject=(action.replaces,)))


def _steer_again(state: RunState) -> None:
    standing = (each for seq, each in state.actions.items() if state.undone.isdisjoint((seq, _follows(each))))
    state.steering, state.edited = reduce(_steer, standing, _unsteered(state.created)), None


def _unsteered(created: e.Created) -> Steering:
    return Steering(thresholds=Thresholded(probability=created.least_probability or 0.0))


def _follows(action: Action | e.Proposed) -> int | None:
    return action.follows if isinstance(action, Caused) else None


_STRIDE = 250  # records between snapshots: no jump folds more than this
_UNRANKED = (
    e.Asked | e.Replied | e.StepEnded | e.Captioned | e.Consulted | e.StatusChanged | Estimated | Finding
)


class Timeline:
    """A position is the number of records folded, from 1 to `len(records)`."""

    def __init__(self, records: Sequence[e.Record]) -> None:
        self.records = records
        self.improvements: list[int] = []
        self.step_ends = sorted(
            {1, len(records)} | {now.seq for now, then in pairwise(records) if then.step > now.step}
        )
        state = fold(records[:1])
        self._snapshots = [state.copy()]
        best: int | None = None
        for record in records[1:]:
            advance(state, record)
            now = _best_after(state, record, best)
            if best is not None and now is not None and _beats(state, now, best):
                self.improvements.append(record.seq)
            best = now
            if (record.seq - 1) % _STRIDE == 0:
                state.ranked = state.memory  # so that a jump need not sort it
                self._snapshots.append(state.copy())

    def at(self, position: int) -> RunState:
        state = self._snapshots[(position - 1) // _STRIDE].copy()
        for record in self.records[state.last.seq : position]:
            advance(state, record)
        return state


def following(marks: Sequence[int], position: int) -> int | None:
    index = bisect_right(marks, position)
    return marks[index] if index < len(marks) else None


def preceding(marks: Sequence[int], position: int) -> int | None:
    index = bisect_left(marks, position)
    return marks[index - 1] if index else None


def _best_after(state: RunState, record: e.Record, best: int | None) -> int | None:
    """Ranks the whole memory only after the few kinds of record that can reorder it."""
    event = record.event
    if isinstance(event, _UNRANKED):
        return best
    if isinstance(event, e.Proposed) and best is not None and not (state.choice and state.choice.firm):
        accepted = event.status is e.PromptStatus.ACCEPTED
        return record.seq if accepted and _beats(state, record.seq, best) else best
    return state.best.id if state.best else None


def _beats(state: RunState, one: int, other: int) -> bool:
    scores, metric = state.current_scores, state.created.settings.metric
    return one in scores and other in scores and scores[one].rank(metric) < scores[other].rank(metric)


def named_candidates(event: e.Event) -> tuple[int, ...]:
    match event:
        case s.Judged(accept, reject):
            return accept + reject
        case s.Pinned(candidate) | s.Banned(candidate) | s.Chosen(candidate) | e.Rescored(candidate):
            return (candidate,)
        case e.Proposed():
            return event.parents
        case e.StageEnded(_, candidates):
            return candidates
        case e.RoundEnded(int(candidate)):
            return (candidate,)
        case e.Asked():
            return event.shown
    return ()


def check_history(records: Sequence[e.Record]) -> None:
    """Raises `ValueError`, naming the first record at fault."""
    state = fold(records[:1])
    try:
        state.selection.check()
    except ValueError as error:
        raise ValueError(f"record 1 {error}") from error
    for seq, record in enumerate(records, 1):
        if record.seq != seq:
            raise ValueError(f"record {record.seq} stands where record {seq} should")
        if any(each not in state.candidates for each in named_candidates(record.event)):
            raise ValueError(f"record {seq} names a prompt that is not there")
        try:
            if seq > 1:
                advance(state, record)
            if isinstance(record.event, s.Tuned | e.ContextChanged):
                _ = state.settings
            if isinstance(record.event, DataEdit):
                _ = state.selection
        except UserError as error:
            raise ValueError(f"record {seq} has a setting out of range ({error})") from error
        except (LookupError, ValueError) as error:
            raise ValueError(f"record {seq} does not follow from those before it") from error
        if isinstance(record.event, e.Proposed) and record.step != len(state.steps):
            raise ValueError(f"record {seq} names a step that it is not in")
