"""The stages that work on shared templates: seeds, feedback and the ensemble."""

from dataclasses import replace

import pytest

from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import SEED, PromptSet, Sentence
from ipo_tui.search.meta_prompt import feedback
from ipo_tui.search.templates import ensemble, seeds, task_templates
from tests.search.world import World, workspace

NAMES = [f"name{index}" for index in range(12)]


def world_of(style, names=NAMES[:4], **options):
    return World({name: f"{style} {name}" for name in names}, 4, **options)


def texts(result):
    return [each.text for each in result.candidates]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("", ()),
        ("tomato leaves", ("<CLASS>, tomato leaves", "tomato leaves: <CLASS>")),
        (
            "Roofs from above. Ignore <CLASS> the cars.",
            ("<CLASS>, Roofs from above", "Roofs from above: <CLASS>"),
        ),
    ],
)
def test_the_task_becomes_templates_in_the_users_own_words(task, expected):
    assert task_templates(task) == expected


@pytest.mark.parametrize(
    ("style", "template"), [("microscope", "a microscope image of <CLASS>"), ("plate", "a plate of <CLASS>")]
)
def test_seeds_suit_the_images(style, template):
    assert template in texts(seeds(workspace(world_of(style))))


def test_choosing_seeds_embeds_no_class_name():
    world = world_of("plate")
    seeds(workspace(world, task="photos of meals"))
    assert world.embedded
    assert not [text for text in world.embedded if "name" in text]


@pytest.mark.parametrize("stage", [seeds, ensemble])
def test_no_stage_offers_a_banned_word(stage):
    prompts = (PromptSet.of("a blurry plate of <CLASS>"), PromptSet.of("a small bowl with <CLASS> inside"))
    world, options = (
        world_of("blurry blurry plate", noise=4),
        {"prompts": prompts, "task": "blurry photos of meals"},
    )
    assert any("blurry" in text for text in texts(stage(workspace(world, **options))))
    offered = texts(stage(workspace(world, banned=("blurry",), **options)))
    assert offered
    assert not any("blurry" in text for text in offered)


def test_feedback_names_the_worst_prompt_the_confused_pair_and_the_words_that_mattered():
    world = World({"cat": "cat", "lynx": "cat", "dog": "dog"}, 3, noise=0.1)
    losses = {"sharp <CLASS>": 0.5, "a sharp <CLASS>": 0.6, "a <CLASS>": 1.0, "a dim <CLASS>": 2.0}
    ranked = [(PromptSet.of(text), Score(50, loss, 50, 9)) for text, loss in losses.items()]
    lines = feedback(world, ranked).splitlines()
    assert lines[1] == "50.0 2.00 a dim <CLASS>"
    assert lines[-3:] == [
        "The best caption mistakes lynx for cat (3).",
        "Words that helped: sharp.",
        "Words that hurt: dim.",
    ]


def special(helped):
    """Images that resemble no name; "special <CLASS>" reads as their look for the `helped` classes."""
    meanings = {f"special {name}": f"look{name}" for name in helped}
    return World({name: f"look{name}" for name in NAMES}, 8, noise=0.1, meanings=meanings)


def test_the_ensemble_takes_in_a_template_that_helps_every_class():
    choice = ensemble(workspace(special(NAMES), best=PromptSet.of("special <CLASS>"))).choice
    assert "special <CLASS>" in choice.templates


def test_after_the_loop_the_ensemble_is_its_three_prompts_with_the_lowest_loss():
    words = ("dull", "big", "old", "wet", "dim")
    helping = {f"{word} {name}": f"look{name}" for at, word in enumerate(words) for name in NAMES[:at]}
    world = World({name: f"look{name}" for name in NAMES}, 2, noise=0.1, meanings=helping)
    prompts = [PromptSet.of(f"{word} <CLASS>") for word in words]
    choice = ensemble(replace(workspace(world, prompts=prompts), looped=True)).choice
    lowest = sorted([*prompts, SEED], key=lambda each: world.score([each])[0].loss)[:3]
    assert choice.templates == tuple(each.text for each in lowest)


def test_the_ensemble_stays_label_free_when_the_best_template_helps_only_a_few_classes():
    world, best = special(NAMES[:4]), PromptSet.of("special <CLASS>")
    label_free = ensemble(workspace(world)).choice
    assert world.accuracy(best) > world.accuracy(label_free)
    assert len(label_free.templates) > 1
    assert ensemble(workspace(world, best=best)).choice == label_free


def test_the_kind_of_image_is_guessed_only_where_there_is_no_task():
    world, guess = world_of("microscope"), "a microscope image of <CLASS>"
    assert guess in ensemble(workspace(world)).choice.templates
    told = ensemble(workspace(world, task="drawings of cells")).choice.templates
    assert ("drawings of cells: <CLASS>" in told, guess in told) == (True, False)


def test_the_ensemble_keeps_the_templates_that_sentences_were_weighed_beside():
    best = PromptSet(("my own <CLASS>",), (Sentence("name0", "red spots", 0.2),))
    assert ensemble(workspace(world_of("plate"), best=best)).choice == best


def masks(world):
    world.metric = "miou"
    return world


def test_with_masks_the_ensemble_keeps_a_searched_template_that_three_classes_could_never_prove():
    def world():
        meanings = {f"special {name}": f"look{name}" for name in NAMES[:2]}
        return World({name: f"look{name}" for name in NAMES[:3]}, 8, noise=0.1, meanings=meanings)

    options = {"best": PromptSet.of("special <CLASS>"), "task": "photos of pets"}
    assert "special <CLASS>" not in ensemble(workspace(world(), **options)).choice.templates
    assert ensemble(workspace(masks(world()), **options)).choice == options["best"]


def test_with_masks_the_ensemble_joins_templates_that_each_serve_other_classes():
    meanings = {f"{('first', 'second')[place % 2]} {name}": f"look{name}" for place, name in enumerate(NAMES)}
    world = masks(World({name: f"look{name}" for name in NAMES}, 8, noise=0.1, meanings=meanings))
    best, other = PromptSet.of("first <CLASS>"), PromptSet.of("second <CLASS>")
    choice = ensemble(workspace(world, best=best, prompts=(other,))).choice
    assert choice.templates == ("first <CLASS>", "second <CLASS>")
    assert world.accuracy(choice) == 100 > world.accuracy(best)
