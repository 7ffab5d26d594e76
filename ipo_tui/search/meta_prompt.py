"""The meta-prompt, rendered from a run's state."""

import re
from string import Template

from ipo_tui.errors import UserError
from ipo_tui.history.events import HUMAN_ORIGIN, Asked, PromptStatus
from ipo_tui.history.state import Candidate, RunState
from ipo_tui.prompts.meta_template import DEFAULT_TEMPLATE, memory_line
from ipo_tui.prompts.text import one_line

PLACEHOLDERS = ("task", "captions", "memory", "feedback", "note", "count")
MAX_SHRINK = 6
_MAX_DESCRIPTIONS = 128


def check_template(text: str) -> None:
    names = Template(text).get_identifiers()
    if unknown := [name for name in names if name not in PLACEHOLDERS]:
        raise UserError(
            f"${unknown[0]} is no placeholder; use ${', $'.join(PLACEHOLDERS)}, or $$ for a dollar."
        )


def render(state: RunState, feedback: str = "", shrink: int = 0) -> Asked:
    """Each level of `shrink` halves the captions and the memory, for an LLM with a small window."""
    settings, scores = state.settings, state.current_scores
    shown = _shown(state, settings.history >> shrink)
    lines = (
        memory_line(each.prompt_set.text, scores[each.id].objective(settings.metric), scores[each.id].loss)
        for each in reversed(shown)
    )
    text = Template(state.steering.template or DEFAULT_TEMPLATE).safe_substitute(
        task=_task(settings.task),
        captions=_descriptions(state, shrink),
        memory="\n".join(lines),
        feedback="" if shrink > 1 else feedback,
        note=_note(state),
        count=settings.candidates,
    )
    text = re.sub(r"\s*\n\s*\n", "\n\n", text).strip()
    return Asked(text, settings.llm, settings.candidates, tuple(each.id for each in shown))


def _shown(state: RunState, length: int) -> list[Candidate]:
    """Best first: the head of the memory, the seed, the pins, and what a person added since the last step."""
    scores = state.current_scores
    singles = [each for each in state.memory if each.prompt_set.is_single]
    seen = state.steps[state.steps_done - 1].seq if state.steps_done else 0
    added = [each.id for each in singles if each.id > seen and each.origin == HUMAN_ORIGIN]
    best = [each.id for each in singles[:length]]
    if state.seed and state.seed.id not in best:
        best = [*best[: max(length - 1, 1)], state.seed.id] if length else [state.seed.id]
    kept = set(best) | set(added[: max(length, 1)])
    kept |= state.steering.pins & scores.keys()
    chosen = [state.candidates[id_] for id_ in kept]
    chosen = [each for each in chosen if state.status_of(each) is not PromptStatus.BANNED]
    return sorted(chosen, key=lambda each: (scores[each.id].rank(state.settings.metric), each.id))


def _task(task: str) -> str:
    task = one_line(task)
    if not task or (task[0].isupper() and task[-1] in ".!?"):
        return task
    return f"The images are {task.rstrip('.')}."


def _descriptions(state: RunState, shrink: int) -> str:
    captions = [text for text in state.captions.values() if text][: state.settings.captions >> shrink]
    classes = [
        f"{each.name}: {' '.join(each.descriptions)}" for each in state.base_classes if each.descriptions
    ]
    return "\n\n".join(
        (
            _block("Some of the images, described:", captions),
            _block("Some of the classes, described:", classes[: _MAX_DESCRIPTIONS >> shrink]),
        )
    )


def _note(state: RunState) -> str:
    steering = state.steering
    return "\n\n".join(
        (
            f"Keep in mind: {steering.note}" if steering.note else "",
            f"Never use these words: {', '.join(steering.banned_words)}." if steering.banned_words else "",
        )
    )


def _block(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *(f"- {line}" for line in lines)]) if lines else ""
