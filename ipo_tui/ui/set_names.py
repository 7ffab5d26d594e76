"""One line for a prompt set, which tells it from the other sets in a list."""

from rich.text import Text

from ipo_tui.data.spelling import counted
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.records import REFIT_ORIGIN
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.ui import look


def set_line(state: RunState, candidate: Candidate, style: str = "") -> Text:
    """What a person changed in it, or else its size and the texts that its parent lacks."""
    whole, parents = candidate.prompt_set, candidate.proposal.parents
    if whole.is_single:
        return look.prompt(whole.text, style)
    before = state.candidates[parents[0]].prompt_set if parents else PromptSet(())
    changes = [f"+{each}" for each in _missing(whole, before)]
    changes += [f"−{each}" for each in _missing(before, whole)]
    if not changes:
        changes = [
            "fitted to the edited data"
            if candidate.origin == REFIT_ORIGIN
            else candidate.proposal.reason or "weighed anew"
        ]
    head = f"#{candidate.id} {size_of(whole)}: "
    return Text.assemble((head, look.DIM), look.prompt(" ".join(changes), style))


def size_of(prompt_set: PromptSet) -> str:
    sentences, templates = len(prompt_set.sentences), len(prompt_set.templates)
    size = counted(sentences, "sentence") if sentences else counted(templates, "template")
    return size + " +residual" * bool(prompt_set.residual)


def _missing(one: PromptSet, other: PromptSet) -> list[str]:
    known = set(other.parts)
    return [each for each in dict.fromkeys(one.parts) if each not in known]
