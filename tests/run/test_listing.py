"""The list of runs, and runs that another host has open."""

import errno
import fcntl
import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import ipo_tui
from ipo_tui.run.database import RunDatabase
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.listing import Listing
from ipo_tui.run.records import Record, RunStatus, StatusChanged
from ipo_tui.run.steering import Noted
from ipo_tui.worker.link import Link
from tests.cli.conftest import cli  # noqa: F401


@pytest.fixture
def shell(cli):  # noqa: F811
    cli.start()
    return cli


def watched(monkeypatch, method):
    """The runs that this method of the database is called on."""
    calls, real = [], getattr(RunDatabase, method)
    monkeypatch.setattr(
        RunDatabase, method, lambda own, *a, **k: calls.append(own.folder.name) or real(own, *a, **k)
    )
    return calls


def append(name, event):
    with closing(RunFolder.named(name).open()) as database:
        database.append([Record(database.last_seq() + 1, 2e9, 0, event)])


def test_runs_reads_no_log_and_agrees_with_show(shell, monkeypatch):
    shell.text("inject", "r", "one <CLASS>", "<CLASS> two")
    shell.text("fork", "r", "--name", "twin")
    shown, logs = shell.json("show", "r"), watched(monkeypatch, "records")
    assert [row["best"] for row in shell.json("runs")] == [shown["best"]] * 2
    assert logs == []


def test_a_run_whose_summary_is_behind_its_log_is_folded_once(shell, monkeypatch):
    append("r", StatusChanged(RunStatus.FAILED, "by an earlier release"))
    logs = watched(monkeypatch, "records")
    assert [shell.json("runs")[0]["stop_reason"] for _ in range(2)] == ["by an earlier release"] * 2
    assert logs == ["r"]


def test_a_kept_listing_opens_only_the_runs_that_changed(shell, monkeypatch):
    shell.start(name="other")
    listing = Listing()
    before, opened = listing.rows(), watched(monkeypatch, "get")
    assert (listing.rows(), opened) == (before, [])
    append("r", Noted("new"))
    assert [row.name for row in listing.rows()] == ["r", "other"]
    assert set(opened) == {"r"}


def test_a_run_that_a_screen_has_open_on_another_host_is_refused_by_name(shell, monkeypatch):
    with monkeypatch.context() as there:
        there.setattr(socket, "gethostname", lambda: "node7")
        link = Link(RunFolder.named("r"))
    with closing(link):
        assert "is open on node7" in shell.refusal("inject", "r", "a <CLASS>")
    assert shell.json("show", "r")["status"] == "finished"


def test_a_run_at_work_on_another_host_is_listed_as_running_there(shell, monkeypatch):
    folder = RunFolder.named("r")
    with monkeypatch.context() as there:
        there.setattr(socket, "gethostname", lambda: "node7")
        lock, database = folder.lock(), folder.open()
    with lock, closing(database):
        database.append([Record(database.last_seq() + 1, 2e9, 0, StatusChanged(RunStatus.RUNNING))])
        [row] = shell.json("runs")
        assert (row["status"], row["host"], row["best"]["prompt"]) == (
            "running",
            "node7",
            "a photo of <CLASS>",
        )
        assert "running on node7" in shell.text("runs")


def test_a_file_system_without_flock_is_named_with_the_way_out(shell, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    assert re.search(
        r"runs/r cannot lock files; set IPO_TUI_HOME", shell.refusal("resume", "r", "--headless")
    )


def test_no_statement_needs_a_sqlite_after_the_oldest_that_doctor_accepts(cli, monkeypatch):  # noqa: F811
    later = re.compile(r"\b(RETURNING|STRICT|DROP COLUMN|MATERIALIZED|NULLS (FIRST|LAST)|VACUUM INTO)\b|->>")
    sources = Path(ipo_tui.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if later.search(path.read_text())] == []
    for version, refused in (((3, 26, 0), False), ((3, 25, 3), True)):
        monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
        assert any("SQLite" in each for each in cli.json("doctor")["problems"]) == refused
