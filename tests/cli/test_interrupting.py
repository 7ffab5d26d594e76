"""Other commands, and Ctrl-C, while a headless run waits for its LLM."""

import _thread
import json
import subprocess
import sys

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
