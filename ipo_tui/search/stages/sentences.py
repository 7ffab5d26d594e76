"""Stage: weighted sentences for each class. Those that a class already has stay as they are."""

from collections.abc import Sequence

import numpy as np

from ipo_tui.prompts.sets import MAX_SENTENCES, ClassName, PromptSet, Sentence, fill
from ipo_tui.search.stages.descriptions import given, written
from ipo_tui.search.stages.offers import Pool
from ipo_tui.search.stages.shots import Floats, Shots, class_vectors, template_vectors
from ipo_tui.search.stages.tuning import tuned_fit
from ipo_tui.search.stages.vocabulary import fitted_vocabulary, usable_text
from ipo_tui.search.stages.workspace import StageResult, Workspace

_MOST_IMAGES, _FEWEST_SHOTS = 4096, 16  # past these, more images cost time and change little
_MOST_ASKED = 8  # classes, of the LLM and of the captioner
_CONFUSED = 0.2  # the share of its images that a class loses, plus what it takes from others


def sentences(space: Workspace) -> StageResult:
    classes = space.scorer.classes
    having = {each.label for each in space.best.sentences}
    seeded = [sentence for each in classes if each.label not in having for sentence in given(space, each)]
    begun = space.best.with_sentences([*space.best.sentences, *seeded])
    if not space.usable(begun):
        return StageResult(())
    shots = Shots.of(space.scorer)
    shots = shots.take(shots.places(space.seed) < max(_MOST_IMAGES // len(classes), _FEWEST_SHOTS))
    start = class_vectors(space.scorer, begun)
    pool = _pool(space, shots, begun, start)
    val = Shots.of(space.val) if space.val else None
    added = [
        Sentence(class_name.label, pool.texts[row], weight)
        for class_name, own in zip(
            classes, tuned_fit(shots, val, start, pool, space.seed, space.progress), strict=True
        )
        for row, weight in sorted(own.items(), key=lambda item: -item[1])
    ]
    choice = begun.with_sentences([*begun.sentences, *added])
    return StageResult((choice,), choice) if choice != space.best else StageResult(())


def _pool(space: Workspace, shots: Shots, begun: PromptSet, start: Floats) -> Pool:
    classes = space.scorer.classes
    had = [[sentence.text for sentence in begun.sentences_of(each.label)] for each in classes]
    room = [MAX_SENTENCES - len(texts) for texts in had]
    confused = [index for index in _confused(shots, start) if room[index]][:_MOST_ASKED]
    labels = tuple(classes[index].label for index in confused)
    captions = space.captions(labels, 1) if space.captions and labels else {}
    names = template_vectors(space.scorer, begun.templates).mean(0)
    vocabulary = fitted_vocabulary(space, shots, names, [text for each in captions.values() for text in each])

    texts = [each.text for each in vocabulary.phrases]
    naming = [fill(min(begun.templates, key=len), each.name) for each in classes]
    unusable = {row for row, text in enumerate(naming, len(texts)) if not usable_text(space, text)}
    texts += naming
    vectors = [vocabulary.vectors, space.scorer.embed(naming)]
    own: list[Sequence[int]] = [() for _ in classes]
    for done, index in enumerate(confused):
        space.progress("describing confused classes", done, len(confused))
        if described := written(space, classes[index]):
            own[index] = range(len(texts), len(texts) + len(described))
            texts += described
            vectors.append(space.scorer.embed([fill(text, classes[index].name) for text in described]))
    barred = [frozenset(unusable | {row for row, text in enumerate(texts) if text in each}) for each in had]
    things = np.array([bool(each.thing) for each in vocabulary.phrases], bool)
    return Pool(tuple(texts), np.vstack(vectors), vocabulary.allowed(names), things, own, barred, room)


def _confused(shots: Shots, start: Floats) -> list[int]:
    """The most confused first."""
    confusion = shots.confusion(start)
    amounts = confusion.sum(0) + confusion.sum(1)
    return [int(index) for index in np.argsort(-amounts, kind="stable") if amounts[index] > _CONFUSED]


def describe_novel(space: Workspace, choice: PromptSet, novel: tuple[ClassName, ...]) -> Sequence[Sentence]:
    return [sentence for each in novel for sentence in given(space, each)]
