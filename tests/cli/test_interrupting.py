"""Other commands, and Ctrl-C, while a headless run waits for its LLM."""

import _thread
import json
import subprocess
import sys
import time

from tests.llm.loopback import Hold
from tests.worker.served import until


def elsewhere(*arguments):
    return json.loads(subprocess.check_output([sys.executable, "-m", "ipo_tui", *arguments, "--json"]))


def test_another_shell_can_inject_into_a_running_run_and_pause_it(cli, service):
    seen = []

    def meanwhile(body):
        seen.extend([elsewhere("runs")[0], *elsewhere("inject", "r", "my <CLASS>"), elsewhere("pause", "r")])
        return Hold()

    service.default = meanwhile
    run = cli.start("--llm", "openai:m")
    assert (run["status"], run["prompts"][-1]["prompt"]) == ("paused", "my <CLASS>")
    until(lambda: seen)
    assert [each["status"] for each in seen] == ["running", "accepted", "paused"]


def test_ctrl_c_pauses_the_run(cli, service):
    service.default = lambda body: _thread.interrupt_main() or Hold()
    assert cli(*cli.starting("--llm", "openai:m")).status == 130
    assert cli.json("show", "r")["status"] == "paused"


def test_ctrl_c_withdraws_an_inject(cli, monkeypatch):
    cli.start()
    with monkeypatch.context() as patch:
        patch.setattr(
            "ipo_tui.operations.prompts.vet", lambda *_: _thread.interrupt_main() or time.sleep(0.3) or []
        )
        assert cli("inject", "r", "withdrawn <CLASS>").status == 130
    cli.text("inject", "r", "wanted <CLASS>")
    assert [row["prompt"] for row in cli.json("show", "r")["prompts"]][1:] == ["wanted <CLASS>"]


def test_the_figures_come_before_the_linear_head_and_count_if_it_is_interrupted(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    cli.start()
    monkeypatch.setattr("ipo_tui.analysis.linear_head.linear_head", interrupt)
    done = cli("eval", "--run", "r")
    assert (done.status, "a photo of <CLASS>" in done.out, cli.json("show", "r")["tried_on_test"]) == (
        130,
        True,
        1,
    )
    assert cli.json("eval", "--run", "r", "--no-linear-head")["linear_head"] is None
