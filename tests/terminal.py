"""The app as a real process on a pseudo-terminal."""

import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.worker.served import until

# Makes the pty its controlling terminal, as a login shell does, so that closing it sends SIGHUP.
ON_A_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"


class Screen:
    def __init__(self, *arguments, python=sys.executable, nohup=False):
        self.terminal, side = pty.openpty()
        ignoring = "import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN); " if nohup else ""
        command = [python, "-c", ignoring + ON_A_TERMINAL, "-m", "ipo_tui", *arguments]
        environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "160", "LINES": "48"}
        self.process = subprocess.Popen(command, stdin=side, stdout=side, stderr=side, env=environment)
        os.close(side)
        self.shown = b""

    def read(self):
        assert self.process.poll() is None, self.shown.decode(errors="replace")
        self._drain()

    def _drain(self):
        if select.select([self.terminal], [], [], 0.02)[0]:
            with suppress(OSError):
                self.shown += os.read(self.terminal, 1 << 16)

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def wait_for_exit(self):
        """Gives the exit status."""
        until(lambda: self.process.poll() is not None, self._drain)
        self._drain()
        return self.process.returncode

    def wait_for(self, text):
        until(lambda: text.encode() in self.shown, self.read)


@contextmanager
def screen(*arguments, **options):
    """At its end the terminal vanishes, as it does when an SSH connection drops."""
    opened = Screen(*arguments, **options)
    try:
        yield opened
    finally:
        os.close(opened.terminal)
        try:
            opened.process.wait(60)
        finally:
            opened.process.kill()
