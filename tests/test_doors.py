"""An operation gives the same result from the command line, from Python, and as the screen sends it."""

import json
import shutil
from contextlib import closing
from dataclasses import asdict, replace

import pytest

from ipo_tui import api
from ipo_tui.operations import analyses, arrays, data, deployment, history, prompts, search
from ipo_tui.operations.base import Operation, stored_kinds
from ipo_tui.prompts.sets import SEED, PromptSet, Sentence
from ipo_tui.run.catalogue import fork_run
from ipo_tui.run.records import RunStatus
from ipo_tui.worker.server import Worker
from tests.cli.conftest import cli  # noqa: F401
from tests.cli.shell import tagged
from tests.data.colours import swatch
from tests.worker.served import until

REPLY = tagged("a flat <CLASS>", "a vivid <CLASS>")


@pytest.fixture
def twins(tiny_clip, colours, tmp_path, monkeypatch):
    """Two forks of one fitted run, with `more/` and `loose/` images in the working folder."""
    monkeypatch.setattr("ipo_tui.worker.server._POLL", 0.001)
    monkeypatch.chdir(tmp_path)
    for number in range(6):
        swatch(tmp_path / f"more/black/k{number}.png", "black")
        swatch(tmp_path / f"loose/loose{number}.png", "blue")
    options = {"model": tiny_clip, "precision": "fp32", "llm": "manual", "shots": 6, "novel": "red,yellow"}
    run = api.create(shutil.copytree(colours, tmp_path / "data"), "r", strategy="ipo", **options)
    run.threshold()
    return [api.Run(fork_run("r", run.folder.records(), name).name) for name in ("a", "b")]


def events(run):
    return [record.event for record in run.folder.records()]


def test_each_command_and_its_python_call_give_the_same_result_and_records(cli, twins, tmp_path):  # noqa: F811
    shell, run = twins
    image = run.state.selection.train[0].path
    (tmp_path / "reply.txt").write_text(REPLY)

    def same(*arguments):
        return cli.json(arguments[0], "a", *arguments[1:])

    [row], [prompt] = same("inject", "my <CLASS>"), run.inject("my <CLASS>")
    assert asdict(prompt).items() <= row.items()
    assert same("label", image, "green") == run.label(image, "green")
    assert same("changes") == run.changes()
    assert same("undo") == run.undo()
    assert same("redo") == run.redo()
    assert same("exclude", f"data/{image}") == run.exclude(f"data/{image}")
    assert same("reword", "blue", "navy") == run.reword("blue", "navy")
    assert same("ban", "my") == run.ban("my")
    assert same("add", "more") == run.add("more")
    assert same("add", "loose", "--review") == run.add("loose", review=True)
    assert same("queue", "--count", 3, "--at-random") == run.queue(3, at_random=True)
    assert same("audit") == run.audit()
    assert same("confusion", "--split", "test") == run.confusion("test")
    assert same("explain", "loose/loose0.png") == json_like(run.explain("loose/loose0.png"))
    assert same("threshold", "--keep", "90%") == run.threshold(keep=0.9)
    labels = {str(path): (each.label, each.probability) for path, each in run.predict("loose").items()}
    assert {x["path"]: (x["label"], x["probability"]) for x in same("predict", "loose")} == labels
    same("export", "a.txt")
    assert (tmp_path / "a.txt").read_text() == run.export("b.txt").read_text()
    same("resume", "--steps", 1)
    run.search(steps=1)
    same("reply", "reply.txt")
    assert len(run.reply(REPLY)) == 2
    assert events(shell) == events(run)
    figures = cli.json("eval", "--run", "a", "--no-linear-head")["results"][-1]
    assert (figures["base"], figures["novel"], figures["h"]) == run.evaluate().columns[:3]
    assert shell.state.tested == run.state.tested


def json_like(document):
    return json.loads(json.dumps(document))


def test_every_operation_gives_a_screen_what_it_gives_a_caller_who_waits(twins, tmp_path):
    waiting, screen = twins
    image, mine = waiting.state.selection.train[0].path, PromptSet.of("my own very old <CLASS>")
    described = SEED.with_sentences([Sentence("blue", "cold", 0.5)])
    done = set()

    def both(operation, for_screen=None):
        expected, got = waiting.do(operation), []
        screen.do(for_screen or operation, got.append, got.append)
        until(lambda: screen.link.collect() or (got and not worker.busy), worker.turn)
        if isinstance(operation, deployment.Predict):
            expected = list(expected)
        elif for_screen:
            expected = replace(expected, path=for_screen.path)
        assert (got, events(screen)) == ([expected], events(waiting)), operation
        done.add(type(operation))
        return expected

    with screen.folder.lock(), Worker(screen.folder, searching=True) as worker, closing(screen.link):
        [id_] = both(prompts.Submit((mine,))).records
        for operation in (
            prompts.Inject(("one <CLASS>",)),
            prompts.Pin(id_),
            prompts.Choose(id_),
            prompts.Shorten(mine, id_),
            prompts.Reweigh(described),
            prompts.Draft(mine),
            prompts.TryName("blue", "navy"),
            prompts.Reword("blue", "navy"),
            prompts.DescribeNovel((Sentence("red", "warm", 0.5),)),
            prompts.EditResult(described),
            prompts.BanWords(("cold",)),
            prompts.Judge(reject=(id_,)),
            prompts.Ban(id_),
            data.Label((image,), "green"),
            data.ListChanges(),
            history.Undo(),
            history.Redo(),
            data.Exclude((image,)),
            data.Add("loose", review=True),
            data.NextImages(2),
            history.Update(),
            analyses.Occlude(mine),
            analyses.Inspect(mine, SEED),
            analyses.ListOutcomes(mine),
            analyses.FindMistakes(mine),
            analyses.Compare(SEED, mine),
            analyses.CountConfusions(),
            analyses.Audit(),
            arrays.EmbedTexts(("blue",)),
            arrays.ReadImages("train", mine),
            arrays.ScorePrompts((mine,)),
            analyses.Explain("loose/loose0.png"),
            analyses.Thumbnails((image,), 4),
            deployment.SetThresholds(probability="60%"),
            deployment.Predict((str(tmp_path / "loose"),), explain=True),
            search.Note("be brief"),
            search.SetTemplate("$memory Write $count."),
            search.Recaption(image, "flat"),
            search.Tune.of(waiting.state.settings, {"steps": "1"}),
            search.Go(auto=False),
            search.Respond(REPLY),
            search.Pause(),
            search.Quit(),
        ):
            both(operation)
        both(deployment.Export(str(tmp_path / "a.csv")), deployment.Export(str(tmp_path / "b.csv")))
        both(history.Update())
        both(analyses.CountTry(both(analyses.Evaluate(mine, linear_head=False))))
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert (waiting.state.steps_done, waiting.state.run.status) == (1, RunStatus.PAUSED)
    assert done == set(stored_kinds(Operation)), "add the new operation to this test"
