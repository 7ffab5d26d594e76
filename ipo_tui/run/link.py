"""A client's end of a run: follow its records, send commands, and start its worker."""

import os
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing, suppress

from ipo_tui.errors import UserError
from ipo_tui.run.codec import QUERIES
from ipo_tui.run.commands import Answer, Heartbeat, Query
from ipo_tui.run.database import is_full
from ipo_tui.run.fold import advance
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.records import RunStatus

HEARTBEAT, QUERY, ANSWER = "heartbeat", "query:", "answer:"


class Link:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        with ExitStack() as opening:
            opening.enter_context(folder.client_lock())
            self.database = opening.enter_context(closing(folder.open()))
            self.state = self.database.state()
            self._opened = opening.pop_all()
        self.death: str | None = None  # why the worker ended, if it did not mean to
        self._client = uuid.uuid4().hex
        self._ticket = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._watching = False
        self._log_start = 0

    def close(self) -> None:
        with self._opened, suppress(UserError):  # on a full disk the answer stays, and harms nobody
            self.database.take(ANSWER + self._client, Answer)

    def follow(self) -> bool:
        """Fold the new records into `state`, and say whether there were any."""
        records = self.database.records(after=self.state.last.seq)
        for record in records:
            advance(self.state, record)
        return bool(records)

    def query(self, query: Query) -> None:
        self._ticket += 1
        self.database.put(QUERY + self._client, (self._ticket, *QUERIES.encode(query)))

    def answer(self) -> Answer | None:
        """The answer to the latest query, and never to an earlier one."""
        answer = self.database.get(ANSWER + self._client, Answer)
        return answer if answer and answer.ticket == self._ticket else None

    def heartbeat(self) -> Heartbeat | None:
        beat = self.database.get(HEARTBEAT, Heartbeat)
        return beat if beat and not beat.left and self.folder.locked else None

    @property
    def starting(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def supervise_worker(self) -> None:
        """Notice a worker's death; otherwise start one whenever work waits and the lock is free."""
        if self.folder.locked or self.starting:
            self._watching, self.death = True, None
            return
        if self._watching:
            self._watching = False
            self.death = self._cause_of_death()
        self.follow()
        running = self.state.run.status is RunStatus.RUNNING
        if not self.death and (running or self.database.waiting() or self.database.has(QUERY)):
            self.start_worker()

    def start_worker(self) -> None:
        self.death, self._watching = None, True
        if self.folder.locked or self.starting:
            return
        descriptor = os.open(self.folder.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ipo_tui.worker", str(self.folder.path)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # out of the terminal's reach, and of its SIGHUP
            )

    def _cause_of_death(self) -> str | None:
        process, self._process = self._process, None
        code = process.returncode if process else None
        beat = self.database.get(HEARTBEAT, Heartbeat)
        if not code and (beat is None or beat.left):
            return None
        if code and code < 0:
            hint = ", which often means that memory ran out" if -code == signal.SIGKILL else ""
            return f"it was killed by {signal.Signals(-code).name}{hint}"
        if is_full(self.folder.path):  # so its last words may be missing from the log
            return f"the disk that holds {self.folder.path} is full"
        log = self.folder.log.read_bytes()[self._log_start :] if self.folder.log.exists() else b""
        lines = log.decode(errors="replace").strip().splitlines()
        pid = process.pid if process and code else beat.pid if beat else 0
        own = f"worker {pid} stopped: "
        if last_words := [line.removeprefix(own) for line in lines if line.startswith(own)]:
            return last_words[-1]
        if code:
            return lines[-1] if lines else f"it exited with status {code}"
        return "it was killed, by a signal or for lack of memory"
