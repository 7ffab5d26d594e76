"""The meta-prompt, rendered from a run's state, and its feedback on the prompts so far."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean
from string import Template

from ipo_tui.data.sheets import Sheet, unlabelled_sheets
from ipo_tui.prompts.meta_template import memory_line
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.prompts.text import one_line
from ipo_tui.run.records import HUMAN_ORIGIN, Asked, PromptStatus
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.search.sources import spread

MAX_SHRINK = 6
_MAX_DESCRIPTIONS = 128
_MAX_DESCRIBED = 12_000  # characters; some servers cut a long request short and report no overflow
_MAX_ADDED = 20  # of a person's new prompts, so that a long file of them does not flood the meta-prompt
_MAX_REJECTED = 20  # the latest

MOST_NAMED = 3  # of the worst prompts, the confusions and the words, so that the meta-prompt stays short
LEAST_EFFECT = 0.02  # the change in loss from which a word is named as helping or hurting

_FILLERS = {"a", "an", "the", "of", "on", "in", "with", "from", "and", "or", "for", "at", "to", "by", "is"}

Ranked = Sequence[tuple[PromptSet, Score]]


def render(state: RunState, feedback: str = "", shrink: int = 0) -> Asked:
    """The next step's request. Each level of `shrink` halves the images or captions and the memory."""
    settings, scores = state.settings, state.current_scores
    shown, sheets = _shown(state, shrink), _sheets(state, shrink)
    lines = [_line(each.prompt_set, scores[each.id], settings.metric) for each in reversed(shown)]
    if settings.score != "metric":
        lines.append("The order is that of my own score, in brackets, which counts most: higher is better.")
    template, names = Template(state.template), _class_names(state, shrink)
    task, captions = _task(settings.task), f"{_on_pictures(sheets)}\n\n{_descriptions(state, shrink)}"
    if not (task or captions.strip() or "classes" in template.get_identifiers()):
        task = f"Among the classes are: {names}."  # or the LLM would know nothing of the images
    text = template.safe_substitute(
        task=task,
        classes=names,
        captions=captions,
        memory="\n".join(lines),
        feedback=f"{'' if shrink > 1 else feedback}\n\n{_rejected(state, shrink)}",
        note=note_to_llm(state),
        count=settings.candidates,
    )
    text = re.sub(r"\s*\n\s*\n", "\n\n", text).strip()
    return Asked(text, settings.llm, settings.candidates, tuple(each.id for each in shown), sheets)


def _line(prompt_set: PromptSet, score: Score, metric: str) -> str:
    own = "" if score.own is None else f"[{score.own:.4g}] "
    return memory_line(own + prompt_set.text, score.objective(metric), score.loss)


def _shown(state: RunState, shrink: int) -> list[Candidate]:
    """The prompts to show, best first: the memory's head, the seed, the pins and a person's new ones."""
    scores, length = state.current_scores, state.settings.history >> shrink
    singles = [each for each in state.memory if each.prompt_set.is_single]
    typed = _typed_since_last_step(state)
    added = [each.id for each in singles if each.id in typed]
    best = [each.id for each in singles[:length]]
    if state.seed and state.seed.id not in best:
        best = [*best[: max(length - 1, 1)], state.seed.id] if length else [state.seed.id]
    kept = set(best) | set(added[: max(length, _MAX_ADDED >> shrink, 1)])
    kept = (kept | state.steering.pins) & scores.keys()  # just after a change of context, some have no score
    chosen = [state.candidates[id_] for id_ in kept]
    chosen = [each for each in chosen if state.status_of(each) is not PromptStatus.BANNED]
    return sorted(chosen, key=lambda each: (scores[each.id].rank(state.settings.metric), each.id))


def _typed_since_last_step(state: RunState) -> set[int]:
    """The ids of a person's new prompts. A duplicate gives the id of its original."""
    seen = state.steps[state.steps_done - 1].seq if state.steps_done else 0
    typed: set[int] = set()
    for each in state.candidates.values():
        if each.id > seen and each.origin == HUMAN_ORIGIN:
            typed.update(
                each.proposal.parents if each.proposal.status is PromptStatus.DUPLICATE else [each.id]
            )
    return typed


def _class_names(state: RunState, shrink: int) -> str:
    return ", ".join(one_line(each.name) for each in state.base_classes[: _MAX_DESCRIPTIONS >> shrink])


def _rejected(state: RunState, shrink: int) -> str:
    """Lines on the prompts that a person rejected, which the LLM would otherwise propose again."""
    judged = (state.candidates[id_] for id_, accepted in state.steering.verdicts.items() if not accepted)
    texts = [
        each.prompt_set.text
        for each in judged
        if each.prompt_set.is_single and state.status_of(each) is PromptStatus.REJECTED
    ]
    return _block("I rejected these, so write nothing like them:", texts[::-1][: _MAX_REJECTED >> shrink])


def _task(task: str) -> str:
    task = one_line(task)
    if not task or (task[0].isupper() and task[-1] in ".!?"):
        return task
    return f"The images are {task.rstrip('.')}."


def _sheets(state: RunState, shrink: int) -> tuple[Sheet, ...]:
    """The contact sheets to attach. They stand for `$captions`, so a template without that gets none."""
    settings = state.settings
    placed = "captions" in Template(state.template).get_identifiers()
    if not (placed and state.llm_sees and settings.pictures_in_meta_prompt):
        return ()
    return unlabelled_sheets([each.path for each in spread(state.selection, settings.captions >> shrink)])


def _on_pictures(sheets: tuple[Sheet, ...]) -> str:
    pictures = "pictures show" if len(sheets) > 1 else "picture shows"
    return f"The attached {pictures} some of the training images, side by side." if sheets else ""


def _descriptions(state: RunState, shrink: int) -> str:
    # In the images' order, since a service's replies arrive in any order.
    written, selection = state.captions, state.selection
    images = spread(selection, len(selection.train)) if written else []
    captions = [text for each in images if (text := written.get(each.path))]
    classes = [
        f"{each.name}: {' '.join(each.descriptions)}" for each in state.base_classes if each.descriptions
    ]
    lengths = accumulate(map(len, classes))
    classes = [line for line, end in zip(classes, lengths, strict=True) if end <= _MAX_DESCRIBED >> shrink]
    return "\n\n".join(
        (
            _block("Some of the images, described:", captions[: state.settings.captions >> shrink]),
            _block("Some of the classes, described:", classes[: _MAX_DESCRIPTIONS >> shrink]),
        )
    )


def note_to_llm(state: RunState) -> str:
    """The meta-prompt's lines with a person's note and banned words."""
    steering = state.steering
    return "\n\n".join(
        (
            f"Keep in mind: {steering.note}" if steering.note else "",
            f"Never use these words: {', '.join(steering.banned_words)}." if steering.banned_words else "",
        )
    )


def _block(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *(f"- {line}" for line in lines)]) if lines else ""


def feedback(scorer: Scorer, ranked: Ranked) -> str:
    """Lines on the worst prompts, the best one's confusions and single words. `ranked` is best first."""
    if not ranked:
        return ""
    return "\n".join([*_worst(scorer, ranked), *_confused(scorer, ranked[0][0]), *_words(ranked)])


def _worst(scorer: Scorer, ranked: Ranked) -> list[str]:
    worst = ranked[::-1][: min(MOST_NAMED, len(ranked) // 2)]
    lines = [memory_line(each.text, score.objective(scorer.metric), score.loss) for each, score in worst]
    return ["These did worst, so write nothing like them:", *lines] if lines else []


def _confused(scorer: Scorer, best: PromptSet) -> list[str]:
    names = [one_line(each.name) for each in scorer.classes] + ["nothing"]  # where a tag is missed or false
    pairs = Counter((each.truth, each.predicted) for each in scorer.outcomes(best) if not each.correct)
    said = [f"{names[truth]} for {names[taken]} ({n})" for (truth, taken), n in pairs.most_common(MOST_NAMED)]
    return [f"The best caption mistakes {'; '.join(said)}."] if said else []


def _words(ranked: Ranked) -> list[str]:
    """Lines on the words whose prompts have a lower or higher mean loss than the other prompts."""
    rows = [
        (set(re.findall(r"\w[\w-]*", each.text.replace(CLASS, " ").lower())) - _FILLERS, score.loss)
        for each, score in ranked
    ]
    total, gains = sum(loss for _, loss in rows), {}
    for word in sorted({word for words, _ in rows for word in words}):
        having = [loss for words, loss in rows if word in words]
        if len(having) < len(rows):
            gain = (total - sum(having)) / (len(rows) - len(having)) - fmean(having)
            gains[word] = gain * len(having) / (len(having) + 1)  # discounts a word that few prompts have
    order = sorted(gains, key=gains.__getitem__)
    helped = [word for word in order[::-1] if gains[word] > LEAST_EFFECT][:MOST_NAMED]
    hurt = [word for word in order if gains[word] < -LEAST_EFFECT][:MOST_NAMED]
    return [
        f"Words that {did}: {', '.join(words)}."
        for did, words in (("helped", helped), ("hurt", hurt))
        if words
    ]
