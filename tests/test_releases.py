"""Runs, histories and exported classifiers that earlier releases wrote open whole, and predict as they did.

Each folder of `fixtures/releases/` is named by the commit whose code wrote it: a `full` run on the colour
swatches with descriptions, and what `show` and `predict` printed for it. The run of 6da6a28 also has a
Gaussian residual, a relabel, an exclusion and a threshold. Only the folders in their paths were rewritten.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ipo_tui.paths import runs_folder
from tests.cli.shell import Shell
from tests.run.test_version_1 import holds, records_in
from tests.test_first_release import FIXTURES, rounded, run_script

RELEASES = FIXTURES / "releases"
MODEL = RELEASES / "tiny-clip"


@pytest.fixture(params=["f253307", "6da6a28"])
def release(request):
    return RELEASES / request.param


@pytest.fixture
def cli(capsys, colours):
    return Shell(capsys, f"hf:{MODEL}", colours)


@pytest.fixture(params=["history", "database"])
def opened(request, release, cli):
    """The release's run, under the name `old`."""
    if request.param == "history":
        cli.text("import", release / "history.jsonl")
    else:
        (runs_folder() / "old").mkdir()
        with closing(sqlite3.connect(runs_folder() / "old/run.db")) as connection:
            connection.executescript(read(release / "run.sql"))


@pytest.fixture
def predicted(release, colours):
    """The rows of the release's `predict`, with the paths that the swatches have now."""
    return rounded(read(release / "predict.json").replace("/data/colours", str(colours)))


def read(path: Path):
    return path.read_text(encoding="utf-8")


def paths(rows):
    return [row["path"] for row in rows]


def test_the_run_opens_whole_and_predicts_as_it_did(opened, release, predicted, cli):
    stored = records_in(read(release / "history.jsonl"))
    assert holds(records_in(cli.text("export", "old", "-")), stored)
    assert holds(cli.json("show", "old"), json.loads(read(release / "show.json")))
    assert holds(cli.json("predict", "old", *paths(predicted), "--model", f"hf:{MODEL}"), predicted)


def test_the_old_export_and_a_new_one_of_the_old_run_predict_as_it_did(
    release, predicted, cli, tmp_path, monkeypatch, capsys
):
    cli.text("import", release / "history.jsonl")
    cli.text("export", "old", tmp_path / "new", "--format", "classifier", "--model", f"hf:{MODEL}")
    shutil.copytree(MODEL, tmp_path / "tiny-clip")
    monkeypatch.chdir(tmp_path)  # the old scripts take a model's path from the working folder
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    printed = [{key: row[key] for key in row.keys() - {"top"}} for row in predicted]  # f253307's has no `top`
    for folder in (release / "classifier", tmp_path / "new"):
        lines = run_script(monkeypatch, capsys, folder / "classify.py", *paths(predicted)).splitlines()
        assert holds([json.loads(line) for line in lines], printed)
