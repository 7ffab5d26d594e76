"""A service that misbehaves, seen from outside a real worker."""

import pytest

from ipo_tui.operations.search import Go
from tests.data.colours import swatch
from tests.llm.loopback import MALFORMED, OVERFLOW, REFUSAL, Hold, Status, text_of
from tests.terminal import screen
from tests.trust.processes import ipo, scripted
from tests.worker.served import until


@pytest.mark.parametrize(
    ("fault", "shown"),
    [(lambda: Status(429, retry_after="120"), "trying again in 1"), (Hold, "Waiting for m")],
    ids=["429", "hang"],
)
def test_a_wait_shows_on_the_screen_which_can_still_pause_and_quit(client, service, fault, shown):
    run = client(steps=1)
    service.replies.append(fault())
    with screen("resume", "r") as opened:
        opened.wait_for("a photo of")
        opened.type("r")
        opened.wait_for(shown)
        opened.type("r")
        until(lambda: run.follow() and run.state.steps and run.state.run.status == "paused", opened.read)
        opened.type("qs")
        assert opened.wait_for_exit() == 0
    until(lambda: not run.folder.locked)
    assert ipo("resume", "r", "--headless").returncode == 0
    assert (run.follow(), run.state.steps_done, len(service.requests)) == (True, 1, 2)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (Status(500), "still reports an error (500)"),
        (Status(401), "refused the key (401)"),
        (MALFORMED, "still sends malformed replies"),
        (REFUSAL, "the LLM refused"),
        (OVERFLOW, "does not fit openai:m even when shrunk"),
    ],
    ids=["500", "401", "malformed", "refusal", "overflow"],
)
def test_a_lasting_fault_pauses_with_its_reason_and_the_run_goes_on_after_it(client, service, fault, reason):
    run = client(steps=5)
    service.replies.append(None)
    service.default = lambda body: scripted(body) if len(service.requests) == 1 else fault
    run.do(Go(auto=True))
    stopped = run.until_stopped()
    assert (stopped.status, reason in stopped.reason, len(run.state.memory)) == ("paused", True, 6)
    service.default = scripted
    run.do(Go(auto=True))
    assert run.until_stopped().status == "finished"


def test_the_meta_prompt_fits_a_small_window_at_1000_described_classes(client, service, tmp_path):
    rows = ["label,description"]
    for number in range(1000):
        for index in range(2):
            swatch(tmp_path / f"data/kind {number}/{index}.png", seed=(number, index))
        rows += [f"kind {number},{f'trait {trait} ' * 20}" for trait in range(8)]
    (tmp_path / "classes.csv").write_text("\n".join(rows))
    window = 4096 * 3  # characters
    service.default = lambda body: OVERFLOW if len(text_of(body)) > window else scripted(body)
    run = client(dataset=str(tmp_path / "data"), classes=str(tmp_path / "classes.csv"), shots=1, steps=2)
    run.do(Go(auto=True))
    assert (run.until_stopped().status, len(run.state.memory)) == ("finished", 11)
    assert max(len(text_of(body)) for body in service.requests) < 8192 * 2
    assert all("kind 0: trait 0" in step.asked.text for step in run.state.steps)
