from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ipo_tui.prompts.sets import SEED, ClassName, Sentence
from ipo_tui.search.sentences import describe_novel, evidence, refit, sentences
from ipo_tui.search.workspace import shown
from tests.search.world import Describer, World, vector, workspace

# The names say nothing of the images, so only sentences can tell the classes apart.
LOOKS = {"ana": "red fur", "bo": "green scales", "cy": "purple feathers"}
TRUE = {name: (look,) for name, look in LOOKS.items()}


def result(world, **options):
    return sentences(workspace(world, **options)).choice


def texts(prompt_set, label):
    return [each.text for each in prompt_set.sentences_of(label) if each.weight > 0]


def test_true_descriptions_tell_new_images_apart_and_shuffled_ones_do_not():
    fresh, world = World(LOOKS, 50, seed=1), World(LOOKS, 8, described=TRUE)
    fitted = result(world)
    assert {name: tuple(texts(fitted, name)) for name in LOOKS} == TRUE
    assert {each.source for each in fitted.sentences} == {"classes"}
    assert world.accuracy_on(fresh, SEED) < 60
    assert world.accuracy_on(fresh, fitted) > 95
    shuffled = World(
        LOOKS, 8, described=dict(zip(LOOKS, [*list(TRUE.values())[1:], TRUE["ana"]], strict=True))
    )
    assert not result(shuffled).sentences


def test_a_class_never_takes_what_was_said_of_another():
    choice = result(World(LOOKS, 8, described={"ana": ("red fur", "green scales")}), sources="classes")
    assert [(each.label, each.text) for each in choice.sentences if each.weight > 0] == [("ana", "red fur")]


@pytest.mark.parametrize("most", [2, 5])
def test_a_class_gets_no_more_sentences_than_asked(most):
    words = tuple(f"word{index}" for index in range(9))
    world = World(LOOKS | {"ana": " ".join(words)}, 8, described=TRUE | {"ana": words})
    assert len(result(world, sentences=most).sentences_of("ana")) == most


def test_a_class_that_nobody_described_gets_no_sentence():
    assert not result(World({"ana": "dark streaks", "bo": "a ridged texture"}, 8)).sentences


def test_a_persons_sentences_stay_and_a_pinned_weight_is_not_fitted():
    mine = Sentence("ana", "red", 0.77, "human", pinned=True), Sentence("bo", "nothing at all", 3, "human")
    old = Sentence("cy", "spotted petals", 0.5, "sentences")
    world = World(LOOKS, 8, described=TRUE)
    choice = result(world, best=SEED.with_sentences([*mine, old]))
    weights = {each.text: each.weight for each in choice.sentences}
    assert (weights["red"], 0 < weights["nothing at all"] < 1, old.text in weights) == (0.77, True, False)
    heavy = choice.with_sentences([x if x.pinned else replace(x, weight=9.0) for x in choice.sentences])
    again = refit(workspace(world, best=heavy))
    assert {each.text: each.weight for each in again.sentences} == pytest.approx(weights, abs=0.1)


def test_what_is_banned_or_rejected_is_not_offered():
    world, llm = (
        World(LOOKS, 8, described={"bo": ("green scales", "scales")}),
        Describer({"ana": ["red fur", "fur"]}),
    )
    choice = result(world, banned=("red",), rejected=[("bo", "green scales")], llm=llm)
    assert (texts(choice, "ana"), texts(choice, "bo")) == (["fur"], ["scales"])


def test_images_that_are_only_noise_seldom_change_the_templates():
    results = [result(World(dict.fromkeys(LOOKS, "photo"), 8, noise=2, seed=seed)) for seed in range(10)]
    assert results.count(SEED) >= 7


@pytest.mark.parametrize("shots", [1, 8])
def test_names_that_work_are_left_as_they_are(shots):
    assert result(World({f"name{index}": f"name{index}" for index in range(12)}, shots)) == SEED


def test_one_shot_is_enough_for_true_descriptions():
    world = World(LOOKS, 1, described=TRUE)
    assert world.accuracy_on(World(LOOKS, 50, seed=1), result(world)) > 90


def test_a_telling_phrase_about_the_background_is_a_shortcut_even_if_it_is_left_out():
    described = {"ana": ("red fur", "a teal background"), "bo": ("green scales", "a grey background")}
    world = World(LOOKS | {"ana": "red fur red fur teal"}, 16, described=described)
    world.meanings = {"a grey background": "red"}
    found = sentences(workspace(world, sentences=1))
    assert [(each.label, each.text) for each in found.shortcuts] == [("ana", "a teal background")]


def test_the_llm_sees_a_class_beside_its_rival_and_never_the_images_that_judge_it():
    looks = {"ana": "red fur", "bo": "red fur long", "cy": "cy"}
    world, llm = (
        World(looks, 8, noise=3, described={"ana": ("red fur",), "cy": ("cy",)}),
        Describer({"bo": ["long"]}),
    )
    space = workspace(world, llm=llm, task="toys")
    choice = sentences(space).choice
    ask, [(own, rival)], _ = next(each for each in llm.asked if each[2] == ("ana",))
    assert [{path[:2] for path in panel.paths} for panel in (own, rival)] == [{"an"}, {"bo"}]
    assert all(
        words in ask.text for words in ("toys", "nearest rival is bo", " red fur\n", "mistaken for: bo (")
    )
    assert [(x.text, x.source) for x in choice.sentences_of("bo") if x.weight > 0] == [("long", "llm")]

    seen = {path for _, [panels], _ in llm.asked for panel in panels for path in panel.paths}
    seen |= {space.paths[row] for row in np.flatnonzero(shown(world.shots()) & (world.labels == 2))}
    held = [row for row, path in enumerate(space.paths) if path not in seen]
    [found] = evidence(world, None, space.paths, [Sentence("bo", "long", 1)])
    scores = world.images @ vector("long")
    assert len(held) == 12
    assert found.auroc == pytest.approx(roc_auc_score(world.labels[held] == 1, scores[held]), abs=1e-3)
    assert found.matches == tuple(space.paths[row] for row in np.argsort(-scores)[:3])


def test_an_llm_that_cannot_see_gets_captions():
    result(World(LOOKS, 4), llm=(llm := Describer({}, sees=False)))
    assert all(
        not sheets and f"An image of it: a caption of {about[0]}/" in ask.text
        for ask, sheets, about in llm.asked
    )
    assert len(llm.asked) == 3


@pytest.mark.parametrize(("by_hand", "questions"), [(False, 10), (True, 1)])
def test_a_round_shows_the_ten_worst_classes_and_asks_about_the_rest_by_name(by_hand, questions):
    looks = {f"name{index}": "name0 name1" for index in range(14)} | {"clear": "clear"}
    result(World(looks, 2), llm=(llm := Describer({}, by_hand=by_hand)))
    shown = [label for _, _, about in llm.asked[:questions] for label in about]
    assert (len(shown), "clear" in shown, len(llm.said())) == (10, False, 15)
    assert [bool(sheets) for _, sheets, _ in llm.asked[questions - 1 :][:2]] == [True, False]


NOVEL = (ClassName("l", "lake"), ClassName("f", "woodland"), ClassName("x", "xyz", ("my own words",)))
MEANINGS = {"lake": "lake water", "woodland": "woodland trees"}


def novel_sentences(looks, llm, **options):
    space = workspace(World(looks, 8, meanings=MEANINGS), llm=llm, **options)
    return SEED.with_sentences(describe_novel(space, NOVEL))


def test_a_novel_class_gets_what_the_llm_says_of_it_unless_that_describes_another_class():
    found = novel_sentences(LOOKS, Describer({"l": ["still water", "many trees"]}))
    assert (texts(found, "l"), texts(found, "f")) == (["<CLASS>: still water"], [])


def test_a_novel_class_that_the_user_described_is_not_asked_about():
    assert texts(novel_sentences(LOOKS, llm := Describer({})), "x") == ["my own words"]
    assert set(llm.said()) == {"l", "f"}


def test_captions_outweigh_the_templates_only_if_every_novel_class_has_some():
    def weights(lake):
        llm = Describer({"f": ["a <CLASS> of trees", "dense woodland"], "l": lake})
        found = describe_novel(workspace(World(LOOKS, 8, meanings=MEANINGS), llm=llm), NOVEL[:2])
        return [each.weight for each in found]

    assert (weights(["a calm <CLASS>"]), weights(["still water"])) == ([2, 1, 1], [0.1, 0.1, 0.1])


def test_the_question_about_a_novel_class_is_the_same_for_every_seed_and_shot():
    novel_sentences(LOOKS, first := Describer({}), seed=1)
    novel_sentences({"other": "grey lines", "more": "blue tones"}, second := Describer({}), seed=2)
    assert len(first.asked) == 2
    assert set(first.asked) == set(second.asked)


def test_the_llm_is_asked_about_at_most_128_novel_classes():
    llm = Describer({})
    describe_novel(workspace(World(LOOKS, 1), llm=llm), [ClassName(f"n{i}", f"n{i}") for i in range(130)])
    assert len(llm.asked) == 128
