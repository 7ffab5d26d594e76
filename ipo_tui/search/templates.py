"""The stages that search for templates without an LLM: the seeds and the ensemble.

Neither changes a template's words, since spliced ones are no longer sentences.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ipo_tui.kinds import Feature, kind_of
from ipo_tui.prompts.sets import CLASS, PromptSet, fill
from ipo_tui.prompts.text import one_line
from ipo_tui.search.workspace import Performance, StageResult, Workspace, labelled, plain_words, standardized

# The seeds
FROM_EACH_LIST = 2  # of `GENERAL` and `SPECIFIC`; each template costs a text for every class
MOST_TASK_WORDS = 12  # so that a template made of the task leaves room for the class's name
# The ensemble
CHALLENGERS, MOST_CHANGES = 4, 3  # each further try is another chance to fit the base classes by luck
AVERAGED, FINALISTS = 3, 50  # of the loop's prompts; `benchmarks/choosing.py` compares the rules

# These differ in how the picture was taken, and say nothing of what it shows.
GENERAL = (
    f"a photo of a {CLASS}",
    f"a close-up photo of a {CLASS}",
    f"a photo of the {CLASS}",
    f"a low resolution photo of a {CLASS}",
    f"a blurry photo of {CLASS}",
)

SPECIFIC = tuple(
    template.replace("*", CLASS)
    for template in (
        "a black and white photo of a *",
        "a product photo of a *",
        "a * on a white background",
        "a * on a black background",
        "a satellite image of *",
        "an aerial view of *",
        "* seen from above",
        "a street view of a *",
        "a landscape with *",
        "the inside of a *",
        "a wildlife photo of a *",
        "a portrait of a *",
        "a * growing outdoors",
        "a plate of *",
        "a photo of a person doing *",
        "a face that looks *",
        "* texture",
        "a surface with *",
        "a microscope image of *",
        "a medical scan showing *",
        "an X-ray showing *",
        "a telescope image of a *",
        "a security camera image of a *",
        "a drawing of a *",
        "a painting of *",
        "a cartoon of a *",
        "a 3D render of a *",
        "an icon of a *",
        "a road sign for *",
        "a handwritten *",
        "a scanned * document",
        "a screenshot of *",
        "a chart of *",
    )
)

Templates = tuple[str, ...]


def task_templates(task: str) -> tuple[str, ...]:
    """Two templates that quote the task's first sentence unchanged, or none without a task."""
    first = re.split(r"[.;:!?](?:\s|$)", one_line(task.replace(CLASS, "")))[0]
    words = " ".join(first.split()[:MOST_TASK_WORDS])
    return (f"{CLASS}, {words}", f"{words}: {CLASS}") if words else ()


def seeds(space: Workspace) -> StageResult:
    """The stage that offers templates from the task and from the two lists."""
    templates = [*label_free_templates(space), *_suiting(space, SPECIFIC)]
    return StageResult(tuple(map(PromptSet.of, dict.fromkeys(templates))))


def label_free_templates(space: Workspace) -> tuple[str, ...]:
    """Templates chosen without labels: the task's, or else a specific one, and general ones."""
    own = [each for each in task_templates(space.task) if space.usable(PromptSet.of(each))]
    return tuple(dict.fromkeys([*(own or _suiting(space, SPECIFIC)[:1]), *_suiting(space, GENERAL)]))


def _suiting(space: Workspace, templates: Sequence[str]) -> list[str]:
    """The few templates nearest to the images and the task. Each is embedded once, not for each class."""
    usable = [each for each in templates if space.usable(PromptSet.of(each))]
    if not usable:
        return []
    vectors = space.scorer.embed([fill(each, "thing") for each in usable])
    fits = standardized(vectors @ space.scorer.examples()[0].mean(0), 0)
    if space.task and space.may_say(space.task):
        fits = fits + standardized(vectors @ space.scorer.embed([space.task])[0], 0)
    return [usable[index] for index in np.argsort(-fits, kind="stable")[:FROM_EACH_LIST]]


def ensemble(space: Workspace) -> StageResult:
    """The stage that chooses which templates are averaged."""
    known = dict.fromkeys(template for each in (space.best, *space.prompts) for template in each.templates)
    challengers = [each for each in known if space.usable(PromptSet.of(each))][:CHALLENGERS]
    choose = _by_classes if kind_of(space.scorer.metric).has(Feature.HELD_OUT) else _by_miou
    choice = replace(space.best, templates=choose(space, challengers))
    return StageResult((choice,), choice) if space.usable(choice) else StageResult(())


def _by_classes(space: Workspace, challengers: Sequence[str]) -> Templates:
    """The loop's best few templates or else some chosen without labels, unless others do clearly better."""
    label_free, best = label_free_templates(space), space.best
    # Sentences were weighed beside their templates, so the search starts from those.
    held = best.templates if best.sentences or best.centring or not label_free else label_free
    own = () if best.centring else best.sentences  # centred sentences are fitted again later
    shots = labelled(space.scorer, space.val)

    @cache
    def performance(chosen: Templates) -> Performance:
        return Performance.of(plain_words(space.scorer, PromptSet(chosen, own)), shots)

    if space.looped:  # the single best is partly luck, and the mean of a few is less so
        singles = [each.templates for each in space.prompts if each.is_single and space.usable(each)][
            :FINALISTS
        ]
        if space.settings.score == "metric":
            singles.sort(
                key=lambda each: Performance.of(plain_words(space.scorer, PromptSet(each)), shots).loss
            )
        held = tuple(each for (each,) in singles[:AVERAGED]) or held
    for done in range(MOST_CHANGES):
        space.progress("trying ensembles", done, MOST_CHANGES)
        trials = dict.fromkeys(filter(None, [label_free, *_variants(held, challengers)]))
        better = [each for each in trials if performance(each).clearly_better_than(performance(held))]
        if not better:
            break
        held = min(better, key=lambda each: (round(performance(each).loss, 2), len(each)))
    return held


def _by_miou(space: Workspace, challengers: Sequence[str]) -> Templates:
    """The result's own templates, changed step by step while the mIoU on the labelled images rises.

    With masks, templates chosen without labels are no safe start: the wording sets where the background ends,
    and a task's words, such as "photos of pets", make the background look like the objects.
    """
    held, scorers = space.best.templates, [each for each in (space.scorer, space.val) if each]
    for done in range(MOST_CHANGES):
        space.progress("trying ensembles", done, MOST_CHANGES)
        trials = list(dict.fromkeys(filter(None, [held, *_variants(held, challengers)])))
        sets = [replace(space.best, templates=each) for each in trials]
        sums = np.sum([[x.accuracy * x.images for x in each.score(sets)] for each in scorers], axis=0)
        if not sums.argmax():  # a tie goes to the holder, which is first
            break
        held = trials[sums.argmax()]
    return held


def _variants(held: Templates, challengers: Sequence[str]) -> Iterator[Templates]:
    """The ensembles with one template fewer or one more, and each challenger alone."""
    yield from (tuple(each for each in held if each != dropped) for dropped in held)
    yield from ((*held, each) for each in challengers if each not in held)
    yield from ((each,) for each in challengers)
