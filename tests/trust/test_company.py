"""Several screens, runs and commands at once."""

import json
import random
import subprocess
import sys
import time

import pytest

from ipo_tui.operations.prompts import Submit
from ipo_tui.operations.search import Go, Quit
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run import records as e
from tests.terminal import screen
from tests.trust.processes import finish, ipo, scripted, start
from tests.worker.served import until


def test_two_screens_on_one_run_see_each_others_work_and_share_one_worker(client, service):
    run = client(steps=3)
    with screen("resume", "r") as left, screen("resume", "r") as right:

        def both_show(text):
            until(lambda: text.encode() in left.shown and text.encode() in right.shown, read)

        def read():
            left.read()
            right.read()

        both_show("a photo of")
        left.type("ileftish {}\r")
        right.type("irightish {}\r")
        until(lambda: run.follow() and len(run.state.memory) == 3, read)
        both_show("leftish")
        both_show("rightish")
        left.type("r")
        both_show("finished")
        assert "in use" in ipo("delete", "r").stderr
    assert (len(service.requests), sum(isinstance(each, e.Proposed) for each in run.events)) == (3, 18)
    assert run.folder.log.read_text() == ""


@pytest.mark.parametrize("count", [2, pytest.param(8, marks=pytest.mark.slow)])
def test_runs_that_fill_one_cache_together_score_as_one_alone(
    service, tiny_clip, colours, tmp_path, monkeypatch, count
):
    service.default = scripted
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    command = "run", colours, "--model", tiny_clip, "--device", "cpu", "--precision", "fp32"
    command += "--llm", "openai:m", "--strategy", "ipo", "--steps", 1, "--json"
    together = [start(*command) for _ in range(count)]
    monkeypatch.setenv("IPO_TUI_CACHE", str(tmp_path / "another cache"))
    alone, *together = map(finish, [start(*command, "--name", "alone"), *together])
    assert [each.returncode for each in together] == [0] * count, together
    expected, runs = json.loads(alone.stdout)["prompts"], [json.loads(each.stdout) for each in together]
    assert len({run["name"] for run in runs}) == count
    for run in runs:
        assert run["prompts"] == [pytest.approx(row, abs=1e-5) for row in expected]


def test_eight_runs_that_start_together_each_get_a_name(light, colours):
    done = list(map(finish, [start("run", colours, "--llm", "none", "--json") for _ in range(8)]))
    assert sorted(json.loads(each.stdout)["name"] for each in done) == [f"colours-{n}" for n in range(1, 9)]


@pytest.mark.parametrize("rounds", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_a_command_sent_as_an_idle_worker_exits_is_served_once(client, rounds):
    run, idle, rng = client(), 0.2, random.Random(0)
    for number in range(rounds):
        early = run.database.send(Submit((PromptSet.of(f"early {number} <CLASS>"),)))
        worker = subprocess.Popen([sys.executable, "-m", "ipo_tui.worker", run.folder.path, str(idle)])
        until(lambda: run.database.ack(early), lambda: time.sleep(0.002))  # noqa: B023
        time.sleep(idle + rng.uniform(-0.03, 0.06))
        late = run.database.send(Submit((PromptSet.of(f"late {number} <CLASS>"),)))
        if run.folder.locked:  # this worker must serve it, though its client has left
            until(lambda: run.database.ack(late))  # noqa: B023
        run.until(lambda: run.database.ack(late))  # noqa: B023
        run.database.send(Quit())
        run.until(lambda: not run.database.waiting() and not run.folder.locked and not run.starting)
        assert worker.wait(60) == 0
    assert [each.status for each in run.events if isinstance(each, e.Proposed)] == ["accepted"] * (
        1 + 2 * rounds
    )


def test_an_idle_worker_makes_way_for_a_rename_and_a_running_one_does_not(client, service):
    run, held = client(steps=1), service.hold()
    run.do(Go(auto=True))
    until(held.arrived.is_set)
    run.close()
    assert "pause it first" in ipo("rename", "r", "s").stderr
    held.release()
    until(lambda: run.folder.state().run.status == "finished")
    assert (run.folder.locked, ipo("rename", "r", "s").returncode) == (True, 0)
    assert json.loads(ipo("show", "s", "--json").stdout)["steps_done"] == 1
