"""A change is recorded with its refit, or not at all."""

import random
import shutil
import sqlite3
from contextlib import contextmanager

import pytest

from ipo_tui import api
from ipo_tui.run.database import RunDatabase
from ipo_tui.run.fold import fold
from ipo_tui.run.folder import RunFolder
from tests.data.colours import swatch


@pytest.fixture
def run(tiny_clip, colours, tmp_path, monkeypatch):
    monkeypatch.setattr("ipo_tui.worker.server._POLL", 0.001)
    data = shutil.copytree(colours, tmp_path / "data")
    run = api.create(data, "r", model=tiny_clip, device="cpu", precision="fp32", llm="none", shots=4)
    run.threshold()
    return run


@pytest.fixture
def writes_left(monkeypatch):
    """Once its one number has counted down to 0, every commit fails as on a full disk."""
    left, writing = [float("inf")], RunDatabase._writing

    @contextmanager
    def failing(database):
        with writing(database):
            yield
            left[0] -= 1
            if left[0] < 0:
                error = sqlite3.OperationalError("database or disk is full")
                error.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise error

    monkeypatch.setattr(RunDatabase, "_writing", failing)
    return left


def labels():
    selection = RunFolder.named("r").state().selection
    return {each.path: selection.classes[each.label].label for each in selection.train}


@pytest.mark.parametrize("seed", range(3))
def test_whatever_write_fails_the_state_is_that_of_the_edits_that_reported_success(run, writes_left, seed):
    draws, done, undone, failures = random.Random(seed), [labels()], [], 0
    for _ in range(25):
        path = draws.choice(sorted(done[-1]))
        label = draws.choice(sorted({"red", "green", "blue"} - {done[-1][path]}))
        verb = draws.choice(["label", "exclude", *["undo"] * (len(done) > 1), *["redo"] * 2 * bool(undone)])
        writes_left[0] = draws.randrange(6)
        try:
            getattr(run, verb)(*{"label": (path, label), "exclude": (path,)}.get(verb, ()))
        except api.UserError as error:
            assert "is full" in str(error)
            failures += 1
        else:
            if verb == "undo":
                undone.append(done.pop())
            elif verb == "redo":
                done.append(undone.pop())
            else:
                kept = {at: own for at, own in done[-1].items() if at != path}
                done.append(kept | {path: label} if verb == "label" else kept)
                undone.clear()
        writes_left[0] = float("inf")
        run.threshold()  # a worker, which would serve any command that was left behind
        run.confusion()
        assert labels() == done[-1]
    assert 3 < failures < 22


def test_no_commit_holds_new_data_without_its_classifier(run, tmp_path, monkeypatch):
    for number in range(8):
        swatch(tmp_path / f"more/black/{number}.png", "black")
    append, seen = RunDatabase.append, []

    def watched(database, records, done=None):
        append(database, records, done)
        state = fold(database.records())
        seen.append((len(state.classes), len(state.examples.offsets) if state.examples else 0))

    with monkeypatch.context() as patch:
        patch.setattr("ipo_tui.operations.refit.fitted", lambda *_: 1 / 0)
        with pytest.raises(api.UserError, match="ZeroDivisionError"):
            run.add(tmp_path / "more")
    assert len(RunFolder.named("r").state().classes) == 4
    monkeypatch.setattr(RunDatabase, "append", watched)
    run.add(tmp_path / "more")
    assert set(seen) == {(5, 5)}
