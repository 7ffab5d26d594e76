"""One step of the loop: ask, store the reply, parse, score. A step can resume at any point."""

import hashlib
import re
from collections.abc import Callable

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Reply
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.run.records import LLM_ORIGIN, PromptStatus, Proposed, Replied
from ipo_tui.run.state import Journal, RunState
from ipo_tui.search.intake import SCORED, Scorers, scored, vet
from ipo_tui.search.meta_prompt import MAX_SHRINK, render
from ipo_tui.search.replies import parse_reply
from ipo_tui.search.sources import Sources, spread


def take_step(
    journal: Journal, sources: Sources, scorers: Callable[[], Scorers], feedback: Callable[[], str] = str
) -> None:
    """Opens or resumes a step, and scores all its replies. The caller records the step's end."""
    state = journal.state()
    if state.open_step and state.open_step.answers:
        _collect(journal, sources, scorers)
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
        int.from_bytes(hashlib.sha256(f"{state.settings.seed}:{step.number}".encode()).digest()[:4]),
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
    status = PromptStatus.ACCEPTED if state.run.auto else PromptStatus.PENDING
    offers = []
    for parsed in parse_reply(reply):
        problem = parsed.problem or ("repeats the instructions" if _is_echo(parsed.text, state) else None)
        offered = PromptStatus.INVALID if problem else status
        offers.append(Proposed(PromptSet.of(parsed.text), LLM_ORIGIN, offered, problem, reply=reply.index))
    room = step.asked.count - sum(bool(state.candidates[id_].proposal.score) for id_ in step.candidates)
    kept = []
    for offer in vet(state, scorers, offers[: 10 * step.asked.count]):
        if room > 0:
            kept.append(offer)
            if offer.status in SCORED:
                room -= 1
    journal.append(scored(scorers, kept))


def _is_echo(text: str, state: RunState) -> bool:
    """Whether the text repeats the template's instructions. A quoted example does not count."""
    instructions = " ".join(re.sub('"[^"]*"', "", state.template).split())
    return CLASS in text and len(text.split()) > 4 and text in instructions
