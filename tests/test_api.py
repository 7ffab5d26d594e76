import json
import pickle
from dataclasses import asdict

import numpy as np
import pytest

from ipo_tui import api
from ipo_tui.cli.main import main
from ipo_tui.run.folder import RunFolder
from ipo_tui.search import models
from tests.llm.loopback import Status
from tests.vision.tiny import tiny_open_clip


@pytest.fixture
def run(service, tiny_clip, colours):
    return api.create(
        colours, "r", model=tiny_clip, device="cpu", precision="fp32", llm="openai:m", shots=4, strategy="ipo"
    )


def test_the_loop_by_hand_and_by_itself_loads_the_model_once(run, monkeypatch):
    loads, load = [], models.load_model
    monkeypatch.setattr(models, "load_model", lambda *arguments: loads.append(1) or load(*arguments))
    candidates = run.step()
    assert [(each.status, each.step) for each in candidates] == [("pending", 1)] * 5
    run.accept(candidates[0])
    run.reject(*candidates[1:])
    mine, invalid = run.inject("my {}", "no class")
    assert {each.prompt for each in run.memory} == {"a photo of <CLASS>", candidates[0].prompt, "my <CLASS>"}
    assert (mine.status, invalid.status, invalid.accuracy) == ("accepted", "invalid", None)
    assert run.search(steps=3).text == run.memory[0].prompt
    assert (run.summary()["status"], len(run.memory), loads) == ("finished", 13, [1])
    assert not RunFolder.named("r").locked


def test_figures_and_labels_are_the_command_lines(run, colours, capsys):
    run.search(steps=1)
    figures, labels = run.evaluate(), api.Run("r").predict(colours / "red")
    main(["eval", "--run", "r", "--json"])
    assert json.loads(capsys.readouterr().out)["results"][-1]["base"] == figures.base
    main(["predict", "r", str(colours / "red"), "--json"])
    assert [(row["label"], row["confidence"]) for row in json.loads(capsys.readouterr().out)] == [
        *labels.values()
    ]


def test_what_the_user_can_mend_is_a_user_error(run, service, colours):
    with pytest.raises(api.UserError, match="shot is no setting"):
        api.create(colours, shot=4)
    with pytest.raises(api.UserError, match="scored nothing yet"):
        run.evaluate()
    service.replies.append(Status(401))
    with pytest.raises(api.UserError, match="refused the key"):
        run.step()
    assert len(run.step()) == 5


def test_a_handle_never_scores_another_run_of_its_name_with_the_model_that_it_holds(run, colours, tmp_path):
    run.inject("a <CLASS>")
    first = run.summary()["model"]
    main(["rename", "r", "old"])
    api.create(colours, "r", model=tiny_open_clip(tmp_path / "other"), llm="none", precision="fp32")
    run.inject("a <CLASS>")
    assert run.summary()["model"]["weights"] != first["weights"]


def test_arrays_lists_ids_and_home_paths_do_what_plain_values_do(tiny_clip, colours, monkeypatch):
    monkeypatch.setenv("HOME", str(colours.parent))
    options = {"shots": np.int64(2), "novel": np.array(["red"]), "residual": np.True_, "llm": None}
    run = api.create(
        "~/colours", np.str_("r"), model=np.str_(tiny_clip), strategy="full", progress=None, **options
    )
    settings = RunFolder.named("r").state().settings
    assert (settings.llm, settings.shots, settings.novel, settings.residual) == ("none", 2, "red", True)
    texts = np.array(["a <CLASS>", "the <CLASS>"])
    described = api.PromptSet(texts, [api.Sentence(np.str_("blue"), np.str_("sky"), np.float32(0.5))])
    first, second, third = run.inject(texts, [described])
    assert [first.prompt, third.prompt] == ["a <CLASS>", "a <CLASS> | the <CLASS> (+1 class sentence)"]
    run.reject([first, np.int64(second.id)], third.id)
    run.accept(each for each in [second])
    assert {each.prompt for each in run.memory} == {"a photo of <CLASS>", "the <CLASS>"}
    files = np.array(["~/colours/red/red_00.png", "~/colours/red/red_01.png"])
    assert list(run.predict(files)) == [colours / "red/red_00.png", colours / "red/red_01.png"]


def test_any_other_type_is_refused_by_name_and_records_nothing(run, colours):
    calls = {
        "dataset: Expected `str`, got `null`": lambda: api.create(None),
        "name: Expected `str`, got `int`": lambda: api.create(colours, 3),
        "task: .* got `array`": lambda: api.create(colours, task=["shirts"]),
        "llm: .* got `bool`": lambda: api.create(colours, llm=False),
        "novel: .* got `object`": lambda: api.create(colours, novel={"red": 1}),
        "progress is True": lambda: api.Run("r", progress=True),
        "progress is <function": lambda: api.Run("r", progress=lambda: None),
        "shots: .* got `null`": lambda: api.create(colours, shots=None),
        "No path": lambda: run.predict([]),
        "got `int` .*source": lambda: run.inject(
            api.PromptSet(["a <CLASS>"], [api.Sentence("red", "a", 1, 1)])
        ),
        "name: Expected `str`, got `null`": lambda: api.Run(None),
        "steps: .* got `array`": lambda: run.search([2]),
        "got `bytes` - at `text`": lambda: run.reply(b"<INS>"),
        r"got `int` - at `prompts\[1\]`": lambda: run.inject("a <CLASS>", 5),
        "got `str` .*templates": lambda: run.inject(api.PromptSet("a <CLASS>")),
        "got `str` .*sentences": lambda: run.inject(api.PromptSet(["a <CLASS>"], ["sky"])),
        "candidate .* got `bool`": lambda: run.accept(True),
        "candidate .* got `str`": lambda: run.reject("a <CLASS>"),
        "no candidate with the id 99": lambda: run.reject(99),
        "got `float` - at `paths": lambda: run.predict(np.zeros((2, 2, 3))),
        "got `null` - at `label`": lambda: run.label("red_00.png", None),
    }
    before = RunFolder.named("r").records()
    for message, call in calls.items():
        with pytest.raises(api.UserError, match=message):
            call()
    assert RunFolder.named("r").records() == before


def test_a_candidate_of_another_run_is_refused_though_its_id_and_text_are_the_same(run, tiny_clip, colours):
    other = api.create(
        colours, "other", model=tiny_clip, precision="fp32", llm="openai:m", shots=4, strategy="ipo"
    )
    [ours], [theirs] = run.inject("a <CLASS>"), other.inject("a <CLASS>")
    assert (ours.id, ours.prompt) == (theirs.id, theirs.prompt)
    for foreign in (pickle.loads(pickle.dumps(ours)), api.Prompt(**asdict(ours) | {"prompt": "my <CLASS>"})):
        with pytest.raises(api.UserError, match="another run"):
            other.reject(foreign)
    assert len(other.memory) == 2
    main(["rename", "r", "renamed"])
    api.Run("renamed").reject(ours)
    assert len(api.Run("renamed").memory) == 1
