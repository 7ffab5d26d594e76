"""`kill -9` of the worker, anywhere in a run that a person steers and then lets finish."""

import random

import pytest

from ipo_tui.operations.history import Undo
from ipo_tui.operations.prompts import Judge, Pin, Submit
from ipo_tui.operations.search import Go, Note
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run import records as e
from tests.llm.loopback import text_of
from tests.terminal import screen
from tests.trust.processes import ipo
from tests.worker.served import until

MOMENTS, IN_CI = 50, 3
OPTIONS = {"strategy": "full", "steps": 4, "history": 100, "novel": "half", "rounds": 1}
_undisturbed = []


def steer(run):
    for _ in range(3):  # a round of descriptions, the seeds stage, and a step
        run.do(Go(auto=False))
        run.until_stopped()
    first, second, *_ = run.state.steps[-1].candidates
    typed = Submit((PromptSet.of("my own <CLASS>"),))
    for command in (Judge((first,), (second,)), typed, Note("be brief"), Pin(first), Undo()):
        run.do(command)
    run.do(Go(auto=False))
    run.until_stopped()
    run.do(Go(auto=True))
    run.until_stopped()


def history(run):
    """All but the changes of status, which `resume` may add to."""
    return [each for each in run.events if not isinstance(each, e.StatusChanged)]


@pytest.fixture
def undisturbed(client, monkeypatch, tmp_path):
    """The history, result and moments of a run that nothing kills."""
    if not _undisturbed:
        run = client("undisturbed", **OPTIONS)
        monkeypatch.setenv("MOMENTS", str(tmp_path / "all"))
        monkeypatch.setenv("IPO_TUI_CACHE", str(tmp_path / "its own cache"))
        steer(run)
        _undisturbed.extend([history(run), run.state.result, (tmp_path / "all").read_text().splitlines()])
        monkeypatch.delenv("IPO_TUI_CACHE")
    return _undisturbed


@pytest.fixture
def killed_at(client, undisturbed, service, monkeypatch, tmp_path):
    def check(moment):
        run, kills = client(**OPTIONS), []
        monkeypatch.setenv("MOMENTS", str(tmp_path / "moments"))
        monkeypatch.setenv("KILL_AT", str(moment + 1))

        def resume():
            assert "SIGKILL" in run.death
            run.follow()
            answered = {step.asked.text for step in run.state.steps if step.replies}
            answered |= {each.question for each in run.events if isinstance(each, e.Consulted)}
            kills.append((answered, len(service.requests), run.events))
            run.death = None
            if run.state.run.auto:
                assert ipo("resume", "r", "--headless").returncode == 0
                return
            with screen("resume", "r") as opened:
                opened.wait_for("Classes")

        run.recover = resume
        steer(run)
        run.until(lambda: kills)
        [(answered, requests, stored)] = kills
        assert not answered & {text_of(body) for body in service.requests[requests:]}
        assert run.events[: len(stored)] == stored
        assert [history(run), run.state.result] == undisturbed[:2]
        assert until(lambda: not run.database.waiting())

    return check


@pytest.mark.parametrize(
    "draw", [pytest.param(n, marks=[pytest.mark.slow] * (n >= IN_CI)) for n in range(MOMENTS)]
)
def test_a_kill_at_a_seeded_moment_loses_and_repeats_nothing(killed_at, undisturbed, draw):
    killed_at(random.Random(0).sample(range(len(undisturbed[2])), MOMENTS)[draw])


@pytest.mark.parametrize("ending", ["StageEnded", "StepEnded"])
def test_a_kill_just_after_a_single_move_does_not_make_it_two(killed_at, undisturbed, ending):
    ends = (n for n, name in enumerate(undisturbed[2]) if name.startswith("after") and ending in name)
    killed_at(next(ends))
