"""One step of the loop: ask, store the reply, parse, score. A step can resume at any point."""

import hashlib
import itertools
import random
import re
from collections.abc import Callable, Iterable, Sequence

from ipo_tui.errors import UserError
from ipo_tui.plugins import PREFIX, blamed_on
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Reply
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.prompts.text import one_line
from ipo_tui.run.records import LLM_ORIGIN, Asked, PromptStatus, Proposed, Replied
from ipo_tui.run.state import Journal, RunState
from ipo_tui.search.intake import SCORED, Scorers, scored, vet
from ipo_tui.search.meta_prompt import MAX_SHRINK, render
from ipo_tui.search.methods import PROPOSERS, Brief, Scored
from ipo_tui.search.replies import parse_reply
from ipo_tui.search.sources import Sources, spread

_TRIES = 10  # texts that are read for each prompt that a step scores


def take_step(
    journal: Journal, sources: Sources, scorers: Callable[[], Scorers], feedback: Callable[[], str] = str
) -> None:
    """Opens or resumes a step, and scores all its replies. The caller records the step's end."""
    state = journal.state()
    if state.open_step and state.open_step.answers:
        _collect(journal, sources, scorers)
        return
    if state.open_step and state.open_step.candidates:  # a proposer's step, recorded but for its end
        return
    if state.settings.proposer != "llm":
        _propose(journal, sources, scorers())
        return
    sources.caption(spread(state.selection, state.settings.captions), state.captioner)
    sources.keep_to_budget()
    remarks = feedback()
    for shrink in range(MAX_SHRINK + 1):
        scorers()  # waits until a person's new prompts are scored, so that the meta-prompt has them
        state = journal.state()
        asked = render(state, remarks, shrink)
        if not state.open_step or state.open_step.asked != asked:
            journal.append([asked])
        try:
            _collect(journal, sources, scorers)
        except ContextOverflow as overflow:
            cause = str(overflow).rstrip(".")
            continue
        return
    raise UserError(
        f"The meta-prompt does not fit {asked.llm} even when shrunk; shorten the note or the template. "
        f"({cause}.)"
    )


def _propose(journal: Journal, sources: Sources, scorers: Scorers) -> None:
    """Records a step whose prompts come from `--proposer`."""
    state = journal.state()
    settings, scores, number = state.settings, state.current_scores, state.steps_done + 1
    spec, count = settings.proposer, settings.candidates
    singles = [each for each in state.memory if each.prompt_set.is_single]
    memory = [
        Scored(each.prompt_set.text, score.accuracy, score.loss, score.merit(settings.metric))
        for each in singles
        for score in [scores[each.id]]
    ]
    names = tuple(each.name for each in state.base_classes)
    brief = Brief(settings.task, names, count, number, random.Random(_seed(state, number)))
    proposer = PROPOSERS.get(spec) or sources.plugin(spec)
    with blamed_on(spec):
        found = proposer(memory, brief)
        if isinstance(found, str) or not isinstance(found, Iterable):
            raise UserError(f"{spec} returned {type(found).__name__}; return a list of texts, or yield them.")
        texts = list(itertools.islice(found, _TRIES * count))
    if wrong := [each for each in texts if not isinstance(each, str)]:
        raise UserError(f"{spec} proposed {type(wrong[0]).__name__}; propose texts with {CLASS}.")
    origin = spec.removeprefix(PREFIX)
    # `reply` makes a candidate the step's own.
    offers = [Proposed(PromptSet.of(one_line(each)), origin, _status(state), reply=0) for each in texts]
    asked = Asked(f"This step's prompts come from {origin}, with no meta-prompt.", spec, count, ())
    journal.append([asked, *_first_valid(state, scorers, offers, count)])


def _seed(state: RunState, step: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{state.settings.seed}:{step}".encode()).digest()[:4])


def _status(state: RunState) -> PromptStatus:
    return PromptStatus.ACCEPTED if state.run.auto else PromptStatus.PENDING


def _collect(journal: Journal, sources: Sources, scorers: Callable[[], Scorers]) -> None:
    """Scores the open step's stored replies, then asks for the missing ones and scores those."""
    state = journal.state()
    step = state.steps[-1]
    read = {state.candidates[id_].proposal.reply for id_ in step.candidates}
    for reply in step.answers:
        if reply.index not in read:
            _admit(journal, scorers(), reply)
    ask = Ask(
        step.asked.text,
        step.asked.count,
        _seed(state, step.number),
        answered=frozenset(reply.index for reply in step.answers),
        known=frozenset(each.prompt_set.text for each in state.candidates.values() if each.id < step.seq),
        examples=tuple(state.candidates[id_].prompt_set.text for id_ in step.asked.shown),
    )
    for reply in sources.replies(sources.llm(step.asked.llm), ask, step.asked.sheets):
        journal.append([Replied(reply, sources.usd(step.asked.llm, reply))])
        _admit(journal, scorers(), reply)


def _admit(journal: Journal, scorers: Scorers, reply: Reply) -> None:
    """Records the prompts in a reply, until the step has as many scored ones as it asked for."""
    state = journal.state()
    step = state.steps[-1]
    offers = []
    for parsed in parse_reply(reply):
        problem = parsed.problem or ("repeats the instructions" if _is_echo(parsed.text, state) else None)
        offered = PromptStatus.INVALID if problem else _status(state)
        offers.append(Proposed(PromptSet.of(parsed.text), LLM_ORIGIN, offered, problem, reply=reply.index))
    room = step.asked.count - sum(bool(state.candidates[id_].proposal.score) for id_ in step.candidates)
    journal.append(_first_valid(state, scorers, offers[: _TRIES * step.asked.count], room))


def _first_valid(state: RunState, scorers: Scorers, offers: Sequence[Proposed], room: int) -> list[Proposed]:
    """The offers, vetted and scored, as far as it takes to have `room` valid ones."""
    kept = []
    for offer in vet(state, scorers, offers):
        if room > 0:
            kept.append(offer)
            if offer.status in SCORED:
                room -= 1
    return scored(scorers, kept)


def _is_echo(text: str, state: RunState) -> bool:
    """Whether the text repeats the template's instructions. A quoted example does not count."""
    instructions = " ".join(re.sub('"[^"]*"', "", state.template).split())
    return CLASS in text and len(text.split()) > 4 and text in instructions
