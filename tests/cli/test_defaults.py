"""What the shortest command does."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ipo_tui import api
from ipo_tui.prompts.scores import Estimated, ExamplesFitted
from ipo_tui.run.catalogue import add_run
from ipo_tui.run.fold import fold
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.records import Created, Proposed
from ipo_tui.search.templates import GENERAL
from ipo_tui.settings import DEFAULT_LLM
from ipo_tui.vision.embedder import Embedder
from tests.llm.loopback import pictures_of, text_of


@pytest.fixture
def shortest(cli):
    def arguments(*flags, llm="none", name="r", data=None):
        return "run", data or cli.data, "--name", name, *cli.scoring, "--headless", "--llm", llm, *flags

    return arguments


@pytest.fixture
def descriptions(tmp_path):
    rows = [f"{name},{name[0]}{n} tint" for name in ("blue", "green", "red", "yellow") for n in range(8)]
    (file := tmp_path / "classes.csv").write_text("\n".join(["label,description", *rows]))
    return file


def events(name="r"):
    return [each.event for each in RunFolder.named(name).records()]


def test_it_uses_every_image_and_class_and_its_examples_beat_a_random_models_words(cli, shortest):
    run = cli.json(*shortest())
    assert (sum(run["images"].values()), any(each["novel"] for each in run["classes"])) == (48, False)
    assert run["estimate"]["words_alone"] < 70 < 90 < run["estimate"]["accuracy"]
    result = cli.json("eval", "--run", "r")["results"][-1]
    assert result["words_only"]["all"] < 70 < 90 < result["all"]
    assert "with examples, " in cli.text("show", "r")
    assert cli.json("threshold", "r")["probability"] == 0.5
    assert run["tried_on_test"] == 0


def test_without_the_residual_the_same_words_ship_alone(cli, shortest, tmp_path):
    both, words = cli.json(*shortest()), cli.json(*shortest("--no-residual", name="words"))
    assert words["best"]["prompt_set"] == both["best"]["prompt_set"]
    assert words["estimate"]["accuracy"] == both["estimate"]["words_alone"]
    assert not any(isinstance(each, ExamplesFitted) for each in events("words"))


def test_the_run_gives_the_classifier_that_fit_gives_for_its_arrays(cli, shortest, images_of):
    cli.json(*shortest("--shots", 1))
    run, state = api.Run("r"), RunFolder.named("r").state()
    found = run.predict(images_of("r", "test"))
    embedder, selection = run._caller.kept.embedder, state.selection
    train, test = (embedder.features(Path(selection.root), x) for x in (selection.train, selection.test))
    templates = state.result.templates
    names = [embedder.texts([x.replace("<CLASS>", c.name) for x in templates]).mean(0) for c in state.classes]
    labels = [each.label for each in selection.train]
    ours = api.fit(
        embedder.layers(train), labels, [x.numpy() for x in names], logit_scale=embedder.logit_scale
    )
    assert ours.probabilities(test).max(1) == pytest.approx([x.confidence for x in found.values()], abs=5e-3)


def test_an_explanation_names_training_images_of_the_label_but_never_its_own(cli, shortest, images_of):
    cli.json(*shortest())
    train = images_of("r", "train")
    [row] = cli.json("predict", "r", train[0], "--explain")
    [similar] = [list(map(Path, each["images"])) for each in row["reasons"] if each["kind"] == "residual"]
    assert [each.parent.name for each in similar] == [row["label"]] * 3
    assert set(similar) <= set(train[1:])


def test_descriptions_are_weighed_before_any_llm_is_chosen_and_with_no_step(cli, descriptions, monkeypatch):
    monkeypatch.setattr("ipo_tui.search.models.Models.check_language_models", lambda _: None)
    run = api.create(cli.data, "r", model=cli.scoring[1], device="cpu", classes=descriptions)
    run.threshold()
    assert {each.source for each in run.result.sentences} == {"classes"}
    assert run.summary()["estimate"]["words_alone"] is not None
    kinds = [type(each).__name__ for each in events()]
    assert "LlmChosen" not in kinds[: kinds.index("Estimated")]


def test_a_service_describes_classes_before_templates_and_gets_no_image_unasked(cli, shortest, service):
    flags = "--steps", 1, "--rounds", 1, "--captioner", "none"
    cli.json(*shortest(*flags, llm="openai:m"))
    assert ["nearest rival" in text_of(body) for body in service.requests] == [True] * 4 + [False]
    assert not any(map(pictures_of, service.requests))
    origins = [each.origin for each in events() if isinstance(each, Proposed)]
    assert {"seeds", "llm"} <= set(origins)
    written = {
        x.prompt_set.text
        for x in events()
        if isinstance(x, Proposed) and x.origin in ("seed", "seeds", "llm")
    }
    assert set(RunFolder.named("r").state().result.templates) <= written | set(GENERAL)  # none is spliced
    assert list(RunFolder.named("r").state().stages)[-2:] == ["ensemble", "sentences"]


def test_the_small_llm_is_never_asked_for_class_sentences(cli):
    from ipo_tui.search.strategy import next_move

    for llm, move in ((DEFAULT_LLM, "seeds"), ("manual", "sentences")):
        run = api.create(cli.data, model=cli.scoring[1], llm=llm)
        assert next_move(RunFolder.named(run.name).state()) == move


def test_a_large_set_has_a_figure_before_most_of_its_images_are_embedded(cli, shortest, monkeypatch):
    monkeypatch.setattr("ipo_tui.operations.refit._FIRST_SHOTS", 3)
    seen, features = [], Embedder.features

    def watched(embedder, root, samples, errors=None):
        seen.append((len(samples), RunFolder.named("r").state().estimate.images))
        return features(embedder, root, samples, errors)

    monkeypatch.setattr(Embedder, "features", watched)
    run = cli.json(*shortest())
    assert seen[:2] == [(12, 0), (run["images"]["train"], 12)]
    assert run["estimate"]["images"] == run["images"]["train"]


def test_copies_of_an_image_do_not_narrow_the_interval(cli, shortest, tmp_path):
    for copies in (1, 4):
        for place, file in enumerate(sorted(cli.data.glob("*/*"))):
            side, count = ("test", 1) if place % 3 else ("train", copies)
            (folder := tmp_path / str(copies) / side / file.parent.name).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                shutil.copy(file, folder / f"{number}{file.name}")
    few, many = (cli.json(*shortest(name=x, data=tmp_path / x))["estimate"] for x in "14")
    assert (many["images"], many["low"]) == (4 * few["images"], pytest.approx(few["low"], abs=8))
    assert many["low"] < 85


@pytest.mark.parametrize(
    ("flags", "llm", "cause"),
    [
        (("--strategy", "ipo", "--residual"), "none", "--residual has no effect"),
        (("--rounds", 5), "none", "--rounds has no effect with --llm none"),
        (("--price", "1,2"), "manual", "--price has no effect"),
        (("--captioner", "openai:m"), "manual", "until --pictures on"),
        (("--sources", "vocabulary"), "none", "--sources is 'vocabulary'"),
    ],
)
def test_a_setting_that_can_have_no_effect_is_refused(cli, shortest, flags, llm, cause):
    assert cause in cli.refusal(*shortest(*flags, llm=llm))


def test_the_papers_loop_has_no_examples_and_its_preset_keeps_its_shots(cli, shortest):
    for name, flags in (("ipo", ("--strategy", "ipo")), ("paper", ("--preset", "paper"))):
        run = cli.json(*shortest(*flags, name=name))
        assert (run["settings"]["residual"], run["estimate"]["words_alone"]) == (False, None)
    assert (run["settings"]["shots"], sum(each["novel"] for each in run["classes"])) == (16, 2)


def test_a_run_stored_without_examples_predicts_as_it_did_until_its_data_changes(cli, shortest, images_of):
    cli.json(*shortest("--no-residual"))
    before, records = cli.json("predict", "r", cli.data / "red"), []
    for record in RunFolder.named("r").records():
        event = record.event
        if isinstance(event, Created):
            settings = replace(event.settings, residual=True, sources="classes,llm,vocabulary")
            event = replace(event, settings=settings, least_probability=None)
        records.append(
            replace(record, event=replace(event, residual=None) if type(event) is Estimated else event)
        )
    add_run("old", records)
    assert cli.json("resume", "old")["estimate"]["words_alone"] is None
    after = cli.json("predict", "old", cli.data / "red")
    assert [(x["label"], x["probability"]) for x in after] == [(x["label"], x["probability"]) for x in before]
    assert fold(records).steering.thresholds.probability == 0
    cli.text("exclude", "old", images_of("old", "train")[0])
    assert json.loads(cli.text("show", "old", "--json"))["estimate"]["words_alone"] is not None


def test_a_description_that_the_model_cannot_read_whole_is_refused_by_name(cli, shortest, tmp_path):
    (file := tmp_path / "classes.csv").write_text(f"label,description\nred,warm\nblue,{'very ' * 30}cool")
    refusal = cli.refusal(*shortest("--classes", file))
    assert "“very very" in refusal and "of blue" in refusal and "reads 77" in refusal
    assert cli.json("runs") == []


def test_an_exported_classifier_holds_its_local_model_and_names_no_folder(cli, shortest, tmp_path):
    model = shutil.copytree(cli.scoring[1].removeprefix("hf:"), tmp_path / "private/model")
    cli.json(*shortest("--model", f"hf:{model}"))
    expected = cli.json("predict", "r", cli.data / "red")
    cli.text("export", "r", tmp_path / "out", "--format", "classifier")
    shutil.rmtree(model)
    files = [each for each in (tmp_path / "out").rglob("*") if each.is_file()]
    assert not any(
        str(tmp_path).encode() in x.read_bytes() or str(cli.data).encode() in x.read_bytes() for x in files
    )
    script = runpy.run_path(str(tmp_path / "out/classify.py"))
    rows = script["classify_all"](script["load_encoder"](), [cli.data / "red"])
    assert [(x["label"], x["verdict"], x["probability"]) for x in rows] == [
        (x["label"], x["verdict"], pytest.approx(x["probability"], abs=1e-3)) for x in expected
    ]


def test_the_held_out_predictions_follow_a_file_that_moved_and_come_back_on_undo(cli, shortest, tmp_path):
    data = shutil.copytree(cli.data, tmp_path / "data")
    cli.json(*shortest(data=data))
    before = RunFolder.named("r").state().estimated.outcomes
    (data / before[0].path).rename(data / before[0].path.replace(".png", " moved.png"))
    cli.text("add", "r", data)
    assert cli.json("threshold", "r", "--for-precision", 0.6)["overall"]["precision"] > 60
    assert before[0].path not in {each.path for each in RunFolder.named("r").state().estimated.outcomes}
    while "add" not in cli.json("undo", "r")["done"]:
        pass
    assert RunFolder.named("r").state().estimated.outcomes == before
