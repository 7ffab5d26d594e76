"""What `test_disk.py` does on a file system of 4 MB. Its arguments are a scenario, the disk and the data."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.llm.loopback import Hold, Service
from tests.terminal import screen
from tests.trust.processes import finish, ipo, scripted, start
from tests.worker.served import until

scenario, disk, data = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
RUN = "run", data, "--llm", "openai:m", "--steps", "3", "--shots", "4", "--strategy", "ipo"


@contextmanager
def full():
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(4096))
    yield
    (disk / "ballast").unlink()


def ends_as_an_undisturbed_run():
    resumed, other = ipo("resume", "r", "--json"), ipo(*RUN, "--json")
    scores = [
        [(x["prompt"], x["loss"]) for x in json.loads(each.stdout)["prompts"]] for each in (resumed, other)
    ]
    assert scores[0] == scores[1]
    assert len(scores[0]) == 16


def headless(service):
    service.replies += [None, held := Hold()]
    running = start(*RUN, "--name", "r", "--headless")
    until(held.arrived.is_set)
    with full():
        held.release()
        for done in (finish(running), ipo("inject", "r", "a <CLASS>"), ipo(*RUN, "--headless")):
            assert done.returncode
            assert "Traceback" not in done.stderr
            assert "is full" in done.stderr or "No space left" in done.stderr, done.stderr
    ends_as_an_undisturbed_run()
    assert service.requests.count(service.requests[0]) == 2  # once for each run


def on_the_screen(service):
    service.replies += [None, held := Hold()]
    with screen(*RUN, "--name", "r") as opened:
        opened.wait_for("a photo of")
        opened.type("r")
        until(held.arrived.is_set, opened.read)
        with full():
            held.release()
            opened.wait_for("The worker died")
            opened.wait_for("disk that holds")  # the rest of the sentence wraps with the path's length
            opened.shown = b""
            opened.type("qisome {}")
            opened.wait_for("The disk")
    ends_as_an_undisturbed_run()


def exporting(_):
    os.environ["IPO_TUI_HOME"] = str(disk.with_name("home"))
    ipo(*RUN, "--name", "r", "--headless")
    (disk / "r.jsonl").write_text("an earlier export")
    with full():
        assert "No space left" in ipo("export", "r", disk / "r.jsonl", "--force").stderr
    assert [path.read_text() for path in disk.iterdir()] == ["an earlier export"]


def reads_all(out):
    shown = json.loads(ipo("show", "r", "--json").stdout)
    assert (shown["status"], len(shown["prompts"])) == ("finished", 16)
    assert [run["best"] for run in json.loads(ipo("runs", "--json").stdout)] == [shown["best"]]
    assert ipo("export", "r", disk.with_name(out)).returncode == 0
    return ipo("inject", "r", "a <CLASS>").stderr


def reading_and_deleting(_):
    ipo(*RUN, "--name", "r", "--headless")
    subprocess.run(["mount", "-o", "remount,bind,ro", disk], check=True)
    assert "Read-only" in reads_all("one.jsonl")
    subprocess.run(["mount", "-o", "remount,bind,rw", disk], check=True)
    with full():
        assert "is full" in reads_all("two.jsonl")
        assert ipo("delete", "r").returncode == 0
    assert list((disk / "home/runs").iterdir()) == []


if __name__ == "__main__":
    with Service() as running_service:
        os.environ.update(running_service.environment, IPO_TUI_HOME=str(disk / "home"))
        running_service.default = scripted
        globals()[scenario](running_service)
