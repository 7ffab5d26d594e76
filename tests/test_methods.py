"""A researcher's own proposer, LLM and score, and the arrays behind a run."""

import os
import re
import sys

import numpy as np
import pytest
from scipy.special import log_softmax

from ipo_tui import api
from ipo_tui.run.catalogue import import_run
from ipo_tui.run.fold import check_history
from ipo_tui.search.models import KeptModels
from scripts.write_reference import DOCS
from tests.cli.conftest import cli  # noqa: F401
from tests.cli.shell import tagged
from tests.experiments.conftest import launcher  # noqa: F401
from tests.search.world import vector

LOADED = KeptModels()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder. Modules that a test imports from it are forgotten afterwards."""
    monkeypatch.setattr("ipo_tui.worker.server._POLL", 0.001)
    monkeypatch.setattr("ipo_tui.api.KeptModels", lambda **given: KeptModels(**given) if given else LOADED)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("mine", None)
    os.environ.pop("IPO_TUI_PLUGINS", None)


@pytest.fixture
def create(tiny_clip, colours):
    usual = {"model": tiny_clip, "precision": "fp32", "shots": 4, "strategy": "ipo", "novel": "half"}
    return lambda name=None, **options: api.create(colours, name, **usual | options)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / "methods.md").read_text(), re.DOTALL)


def test_the_manuals_proposer_has_a_row_in_a_sweeps_table(cli, launcher, folder, colours):  # noqa: F811
    (folder / "study").mkdir()
    (folder / "study/mine.py").write_text(blocks("python")[0])
    own = f'[set.eurosat]\npath = "{colours}"\ntemplate = "a <CLASS> swatch"'
    (folder / "study/mine.toml").write_text(f"seeds = [1]\n{blocks('toml')[0]}{own}")
    table = cli.text("sweep", "study/mine.toml", *cli.scoring, "--format", "markdown")
    rows = re.findall(r"(?m)^\| ([\w.-]+) \| [\d*]", table)
    assert rows == ["hand-written", "random-search", "mine.splice"] * 3
    _, control, mine = (api.Run(job.run) for job in launcher.started)
    assert f"| eurosat | mine.splice | 1 | {mine.result.text}".replace("<CLASS>", r"\<CLASS\>") in table
    assert len(control.memory) == len(mine.memory) == 1 + 3 * 5
    assert {each.origin for each in mine.memory} == {"seed", "mine.splice"}
    check_history(mine.folder.records())

    with (folder / "study/mine.py").open("a") as file:
        file.write("# changed\n")
    jobs = cli.json("sweep", "study/mine.toml", *cli.scoring, "--report")["jobs"]
    assert [job["status"] for job in jobs] == ["finished", "finished", "unfinished"]


def test_a_history_cannot_have_code_imported_but_a_flag_can(cli, create, folder):  # noqa: F811
    (folder / "mine.py").write_text("def propose(memory, task):\n    return [f'view {task.step} <CLASS>']")
    run = create(proposer="python:mine.propose")
    run.search(steps=1)
    import_run(run.export("history.jsonl"), "theirs")
    del sys.modules["mine"], os.environ["IPO_TUI_PLUGINS"]

    done = cli("resume", "theirs", "--headless", "--steps", 2)
    assert (done.status, "mine" in sys.modules) == (2, False)
    assert "a run cannot have code imported" in done.err
    cli.text("resume", "theirs", "--headless", "--proposer", "python:mine.propose")
    assert "view 2 <CLASS>" in [each.prompt for each in api.Run("theirs").memory]


def test_an_llm_and_a_score_are_plain_functions_and_each_step_is_reported(create, folder):
    asked, reports = [], []

    def llm(request):
        asked.append(request)
        return tagged(*(f"{word} {len(asked)} <CLASS>" for word in ("dim", "vivid", "flat")))

    def first_logit(logits, labels):
        return logits[0, 0]

    (folder / "meta.txt").write_text("Tell apart $classes.\n$memory")
    run = create(llm=llm, score=first_logit, meta_prompt="meta.txt", temperature=0.3)
    run.search(steps=2, on_step=reports.append)
    assert asked[0].text.startswith("Tell apart blue, green.\n")
    assert (asked[0].temperature, asked[0].pictures) == (0.3, ())
    figures = [run.logits(each.prompt).values[0, 0] for each in run.memory]
    assert len(set(figures)) == 7 and figures == sorted(figures, reverse=True)
    assert [(each.step, len(each.candidates)) for each in reports] == [(1, 3), (2, 3)]
    assert reports[-1].best == run.memory[0]

    reopened = api.Run(run.name)
    with pytest.raises(api.UserError, match="name it again"):
        reopened.inject("my <CLASS>")
    reopened.tune(score="loss")
    losses = [each.loss for each in reopened.memory]
    assert len(losses) == 7 and losses == sorted(losses)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"proposer": lambda memory, task: 1 / 0}, r"ZeroDivisionError.*test_methods.py, line \d+"),
        ({"proposer": lambda memory, task: "a <CLASS>"}, "returned str"),
        ({"proposer": lambda memory, task: [3]}, "proposed int"),
        ({"proposer": lambda memory, task: []}, "nothing was proposed"),
        ({"proposer": "random", "score": lambda logits, labels: np.nan}, "returned nan"),
        ({"llm": lambda request: None}, "returned NoneType"),
        ({"llm": lambda request: "", "score": lambda logits, labels: 0}, "have one name"),
        ({"proposer": "python:absent.propose"}, "no module 'absent'"),
        ({"proposer": "python:json.propose"}, "json has no function 'propose'"),
        ({"proposer": "mine.propose"}, "give llm, random or python:"),
        ({"llm": "manual", "temperature": 1}, "has no effect"),
        ({"llm": lambda request: "", "temperature": 3}, "from 0 to 2"),
        ({"llm": lambda request: "", "meta_prompt": "absent.txt"}, "absent.txt"),
        ({"shots": 4}, "no effect on embeddings"),
        ({}, "Give `proposer`"),
    ],
)
def test_a_method_that_cannot_work_is_told_why(options, message):
    with pytest.raises(api.UserError, match=message):
        api.search_embeddings(np.eye(2), ["a", "b"], lambda texts: np.eye(2), **options)


def test_the_loop_on_ones_own_embeddings_finds_the_word_that_helps():
    """Under the seed, each class's name is drawn to the other's images."""
    meanings = {"a photo of cat": "dog", "a photo of dog": "cat"}
    memory = api.search_embeddings(
        [vector("cat"), vector("dog")],
        ["cat", "dog"],
        lambda texts: [vector(meanings.get(each, each)) for each in texts],
        llm=lambda request: tagged("a real <CLASS>", "no class"),
        steps=1,
    )
    assert [(each.prompt, each.accuracy) for each in memory] == [
        ("a real <CLASS>", 100),
        ("a photo of <CLASS>", 0),
    ]


def test_a_proposers_steps_own_their_candidates_so_a_long_search_goes_on():
    reports = []
    api.search_embeddings(
        [vector("cat"), vector("dog")],
        ["cat", "dog"],
        lambda texts: list(map(vector, texts)),
        proposer="random",
        steps=5,
        on_step=reports.append,
    )
    assert [sum(each.status == "accepted" for each in step.candidates) for step in reports] == [5] * 5


def test_embeddings_logits_and_scores_agree_and_leave_the_memory_alone(create):
    run = create(llm=None, preset="paper")
    [score] = run.score("my old <CLASS>")
    images, logits = run.embeddings(), run.logits("my old <CLASS>")
    assert (images.classes, [each.parent.name for each in images.paths[::4]]) == (
        ("blue", "green"),
        ["blue", "green"],
    )
    cosines = images.values @ run.embed("my old blue", "my old green").T
    np.testing.assert_allclose(logits.values, LOADED.embedder.logit_scale * cosines, atol=1e-4)
    assert -log_softmax(logits.values, axis=1)[range(8), logits.labels].mean() == pytest.approx(
        score.loss, 1e-4
    )
    assert (run.memory, run.state.tested, run.state.settings.fit) == ([], set(), "stock")

    without = dict(run.occlude("my old <CLASS>"))
    assert without["old"].loss == pytest.approx(run.score("my <CLASS>")[0].loss)
    test = run.logits("my <CLASS>", "test")
    assert api.PromptSet.of("my <CLASS>").key in run.state.tested
    assert run.evaluate("my <CLASS>").overall == pytest.approx(
        100 * (test.values.argmax(1) == test.labels).mean()
    )
    with pytest.raises(api.UserError, match="no validation images"):
        run.embeddings("val")


def test_a_service_gets_the_temperature(create, service):
    create(llm="openai:m", temperature=0).search(steps=1)
    assert [each["temperature"] for each in service.requests] == [0]
