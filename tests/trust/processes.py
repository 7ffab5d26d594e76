"""Ways to talk to real processes."""

import subprocess
import sys
import time
import zlib

from ipo_tui.run.records import RunStatus
from ipo_tui.worker.link import Link
from tests.llm.loopback import text_of
from tests.worker.served import until


def scripted(body):
    """An LLM that always gives one question the same answer."""
    number = zlib.crc32(text_of(body).encode())
    return "\n".join(f"<INS>view {number} {word} of <CLASS></INS>" for word in "abcde")


def start(*arguments, **options):
    command = [sys.executable, "-m", "ipo_tui", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes | options)


def finish(process):
    out, err = process.communicate(timeout=300)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def ipo(*arguments, **options):
    return finish(start(*arguments, **options))


class Client(Link):
    """Tends the worker as a screen does."""

    def recover(self):
        raise AssertionError(f"The worker died: {self.death}")

    def until(self, condition):
        def supervise_worker():
            time.sleep(0.02)
            self.supervise_worker()
            if self.death:
                self.recover()
            self.follow()

        return until(condition, supervise_worker)

    def do(self, command):
        id_ = self.database.send(command)
        ack = self.until(lambda: self.database.ack(id_))
        assert ack.error is None
        self.follow()

    def until_stopped(self):
        self.until(lambda: self.state.run.status is not RunStatus.RUNNING)
        return self.state.run

    def until_doing(self, words):
        self.until(lambda: (beat := self.heartbeat()) and words in beat.doing)

    @property
    def events(self):
        return [record.event for record in self.database.records()]
