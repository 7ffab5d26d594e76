"""The stage that finds and weighs each class's sentences, for novel classes too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ipo_tui.core.classifier import Floats, Indices, unit
from ipo_tui.core.held_out import Trials
from ipo_tui.core.shots import Shots
from ipo_tui.core.tags import trials_of
from ipo_tui.core.words import Hyperparameters, Words, aurocs, fit_words, tune_words
from ipo_tui.prompts.classifier import embed_sentences
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Evidence
from ipo_tui.prompts.sets import (
    CLASS,
    Centring,
    ClassName,
    FitRecipe,
    PromptSet,
    Sentence,
    fill,
    is_shortcut,
    weighed_alike,
)
from ipo_tui.prompts.text import one_line, word_pattern
from ipo_tui.run.records import HeldOut, Shortcut
from ipo_tui.search.proposers import Case, SentenceTable, ask_about_cases, ask_about_names, proposed, said
from ipo_tui.search.workspace import (
    MOST_SHOWN,
    StageResult,
    Workspace,
    name_vectors,
    shown,
)

CLASSES_A_ROUND = 10  # bounds a round's cost, however many classes there are
CONFUSIONS = 3  # named for each class, so that a question fits a small window
MOST_NAMES = 128  # base classes, and again novel ones, that the LLM describes by name; bounds the cost
# No image can weigh a novel class's sentences. Captions that name it do best when together they outweigh the
# templates, and phrases that do not soon do harm. `benchmarks/choosing.py` measures both.
CAPTIONS_WEIGHT, PHRASE_WEIGHT = 2.0, 0.1

_MATCHES = 3  # images in a sentence's evidence


def unseen(shots: Shots, val: Shots | None) -> Shots:
    """The images that no proposer of sentences is shown."""
    rest = shots.take(~shown(shots))
    return rest.joined(val) if val else rest


def evidence(
    train: Scorer, val: Scorer | None, paths: Sequence[str], sentences: Sequence[Sentence]
) -> tuple[Evidence, ...]:
    """Each sentence's AUROC and best-fitting images. `paths` are those of the training images.

    An "unlike" sentence is measured with its direction reversed.
    """
    shots = train.shots()
    owners, known, vectors = embed_sentences(sentences, train.classes, train.embed)
    vectors = vectors * np.sign([each.weight or 1 for each in known]).astype(np.float32)[:, None]
    figures = aurocs(unseen(shots, val.shots() if val else None), vectors, owners).tolist()
    best = train.sources()[np.argsort(-(vectors @ shots.images.T), kind="stable")[:, :_MATCHES]]
    found = {
        each: Evidence(
            None if np.isnan(auroc) else round(auroc, 3), tuple(dict.fromkeys(paths[i] for i in rows))
        )
        for each, auroc, rows in zip(known, figures, best, strict=True)
    }
    return tuple(found.get(each, Evidence(None, ())) for each in sentences)


def sentences(space: Workspace) -> StageResult:
    """One round of the stage: asks the LLM about the worst classes, then fits all sentences on offer."""
    if space.llm and space.may_ask and len(space.scorer.classes) > 1:
        asked = space.llm.asked_this_round() & {each.label for each in space.scorer.classes}
        if not (asked and space.llm.by_hand):  # a person is asked once a round
            cases = [each for each in _cases(space) if each.owner.label not in asked]
            ask_about_cases(space, cases[: max(CLASSES_A_ROUND - len(asked), 0)])
        # Sentences help only once most classes have some, so the rest are described from their names.
        known = space.llm.said()
        rest = (each for each in space.scorer.classes[:MOST_NAMES] if each.label not in known)
        ask_about_names(space, [each for each in rest if not each.descriptions])
    return _weighed(space, SentenceTable(space, said(space)))


def refit(space: Workspace) -> PromptSet:
    """`space.best` with the same sentences, and with all weights but the pinned ones fitted again."""
    return _weighed(space, SentenceTable(space, space.best.sentences, fixed=True)).choice or space.best


def as_prompt_set(
    space: Workspace, table: SentenceTable, fitted: Words, how: Hyperparameters | None
) -> PromptSet:
    """A fit as a centred prompt set, with each class's sentences in order of weight."""
    rows = zip(fitted.chosen.owners, fitted.weights * fitted.chosen.signs, fitted.chosen.texts, strict=True)
    chosen = [table.sentence(row, float(w)) for _, w, row in sorted(rows, key=lambda x: (x[0], -x[1]))]
    pairs = zip(space.scorer.classes, fitted.offsets, strict=True)
    offsets = tuple((each.label, round(float(offset), 3)) for each, offset in pairs)
    centring = Centring(round(fitted.template_weight, 3), offsets, recipe=FitRecipe(*how) if how else None)
    return PromptSet(space.best.templates, tuple(chosen), centring)


def _weighed(space: Workspace, table: SentenceTable) -> StageResult:
    """Tunes and fits the table's sentences, and notes those that are shortcuts."""
    shots = capped_shots(space)
    trials = _trials(space, shots)
    how, *figures = tune_words(shots, trials, table.pool, space.progress)
    choice = PromptSet(space.best.templates)
    if how:
        choice = as_prompt_set(space, table, fit_words(shots, table.pool, how, space.progress), how)
    shortcuts = tuple(
        Shortcut(each.label, each.text, auroc)
        for each, auroc in zip(table.sentences, _aurocs(space, table), strict=True)
        if auroc and each.weight >= 0 and is_shortcut(each.text, auroc)
    )
    held_out = HeldOut(trials.held_out, *figures) if trials.held_out else None
    return StageResult((choice,), choice, held_out, shortcuts)


def capped_shots(space: Workspace) -> Shots:
    """The training images that the words are fitted on."""
    shots = space.scorer.shots(space.unlabelled)
    return shots.take(shots.capped())


def _trials(space: Workspace, shots: Shots) -> Trials:
    return trials_of(shots, space.val.shots() if space.val else None, space.seed)


def _aurocs(space: Workspace, table: SentenceTable) -> list[float | None]:
    """The AUROC of each of the table's sentences, on images that no proposer saw."""
    held, offers = unseen(space.scorer.shots(), space.val.shots() if space.val else None), table.pool.said
    figures = aurocs(held, table.pool.vectors[offers.texts], offers.owners).tolist()
    return [None if np.isnan(each) else round(each, 3) for each in figures]


def _nearest(shots: Shots) -> Indices:
    """For each class [classes], the other class with the most similar images."""
    means = unit(shots.class_means(shots.images - shots.images.mean(0)))
    nearness = means @ means.T
    np.fill_diagonal(nearness, -np.inf)
    return np.asarray(nearness.argmax(1))


def _cases(space: Workspace) -> list[Case]:
    """The classes that are confused on held-out images or have no sentence, the worst first."""
    classes, table = space.scorer.classes, SentenceTable(space, said(space))
    trials = _trials(space, shots := capped_shots(space))
    how = Hyperparameters() if trials.held_out else None
    logits = trials.logits(lambda fitted: fit_words(fitted, table.pool, how, space.progress).linear)
    confusion, wrong = trials.confusions(logits)
    confusion += confusion.T
    np.fill_diagonal(confusion, 0)
    undescribed = set(range(len(classes))) - set(table.pool.said.owners)
    wanted = {index for pair in wrong for index in pair} | undescribed

    every, nearest = space.scorer.shots(), _nearest(shots)
    sources, visible = space.scorer.sources(), shown(every)
    figures = sorted(
        zip(table.sentences, _aurocs(space, table), strict=True), key=lambda each: -(each[1] or 0)
    )

    def images(index: int, without: int | None = None) -> tuple[str, ...]:
        rows = visible & every.sides(index)[0]
        own = np.unique(sources[rows if without is None else rows & every.sides(without)[1]])
        return tuple(space.paths[each] for each in own[:MOST_SHOWN])

    def confusions(index: int, side: int) -> dict[str, int]:
        own = [(classes[pair[1 - side]].name, n) for pair, n in wrong.most_common() if pair[side] == index]
        return dict(own[:CONFUSIONS])

    cases = []
    worst_first = [each for each in np.argsort(-confusion.sum(1), kind="stable") if each in wanted]
    for index in worst_first[: 2 * CLASSES_A_ROUND]:
        rival = int(confusion[index].argmax()) if confusion[index].any() else int(nearest[index])
        tried = [
            (each.text, auroc)
            for each, auroc in figures
            if each.label == classes[index].label and each.weight >= 0
        ]
        facts = images(index), images(rival, index), tried, confusions(index, 0), confusions(index, 1)
        cases.append(Case(classes[index], classes[rival], *facts))
    return cases


def describe_novel(space: Workspace, novel: Sequence[ClassName]) -> list[Sentence]:
    """Sentences for classes without images: the user's descriptions if any, and else the LLM's."""
    most, names = space.settings.sentences, name_vectors(space.scorer, (*novel, *space.scorer.classes))
    given = [list(proposed(space, each, "classes"))[:most] for each in novel]
    if space.llm and space.may_ask:
        bare = [novel[index] for index in _most_confusable(names, len(novel)) if not given[index]]
        ask_about_names(space, [each for each in bare[:MOST_NAMES] if each.label not in space.llm.said()])
    captions = [[x for x in proposed(space, each, "llm") if _is_caption(x, each)][:most] for each in novel]
    found: list[Sentence] = []
    for index, (owner, own, written) in enumerate(zip(novel, given, captions, strict=True)):
        if own:
            found += weighed_alike(own)
        elif all(captions):  # a class without any would lose to the others
            found += [replace(each, weight=round(CAPTIONS_WEIGHT / len(written), 2)) for each in written]
        else:
            light = [*written, *_phrases(space, owner, names, index)][:most]
            found += [replace(each, weight=PHRASE_WEIGHT) for each in light]
    return found


def _is_caption(sentence: Sentence, owner: ClassName) -> bool:
    """Whether the sentence names its class."""
    return CLASS in sentence.text or bool(word_pattern((one_line(owner.name),)).search(sentence.text))


def _phrases(space: Workspace, owner: ClassName, names: Floats, index: int) -> list[Sentence]:
    """The LLM's phrases that lack the name of `owner` and lie nearest to it, each after "<CLASS>: ".

    That name is row `index` of `names`. So "a fluffy cat", written of a dog, is dropped.
    """
    offered = [each for each in proposed(space, owner, "llm") if not _is_caption(each, owner)]
    nearness = space.scorer.embed([each.text for each in offered]) @ unit(names - names.mean(0)).T
    rows = (row for row in np.argsort(-nearness[:, index], kind="stable") if nearness[row].argmax() == index)
    named = (replace(offered[row], text=f"{CLASS}: {offered[row].text}") for row in rows)
    return [each for each in named if space.may_say(fill(each.text, owner.name))]


def _most_confusable(names: Floats, count: int) -> list[int]:
    """The indices of the first `count` of names [classes, dim], by nearness to any other name."""
    nearness = names[:count] @ names.T
    np.fill_diagonal(nearness, -1)
    return [int(index) for index in np.argsort(-nearness.max(1), kind="stable")]
