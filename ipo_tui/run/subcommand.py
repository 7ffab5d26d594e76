"""An `ipo-tui` command in a process of its own, for a screen that may load no model."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import tty
from collections.abc import Sequence
from contextlib import suppress

from ipo_tui.prompts.text import plain


class Subcommand:
    """Its standard error is a terminal, so that progress comes often and can be told from notes."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.progress = ""
        self.notes: list[str] = []
        self._unread = b""
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        self._terminal, theirs = os.openpty()
        try:
            tty.setraw(theirs)
            os.set_blocking(self._terminal, False)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ipo_tui", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=theirs,
            )
        finally:
            os.close(theirs)

    def poll(self) -> int | None:
        """Takes in what it has said. Gives its exit status once it has ended."""
        status = self._process.poll()
        with suppress(OSError):  # nothing to read now, or ever again
            while read := os.read(self._terminal, 65536):
                self._unread += read
        *parts, self._unread = re.split(b"([\r\n])", self._unread)
        for part, ending in zip(parts[::2], parts[1::2], strict=True):
            if text := plain(part.decode(errors="replace")).strip():
                if ending == b"\n":
                    self.notes.append(text.removeprefix("ipo-tui: "))
                else:
                    self.progress = text
        return status

    @property
    def output(self) -> bytes:
        self._output.seek(0)
        return self._output.read()

    def close(self) -> None:
        """One that still runs is interrupted as by Ctrl-C, so that it leaves no half-written file."""
        self._process.send_signal(signal.SIGINT)
        self._output.close()
        os.close(self._terminal)
