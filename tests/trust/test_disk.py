"""A disk that fills, and files that change under a run."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ipo_tui import api
from ipo_tui.paths import cache_folder, runs_folder
from tests.cli.shell import Shell
from tests.data.colours import swatch
from tests.trust.processes import ipo

_MOUNTED = 'mount -t tmpfs -o size=4m none "$0" && exec "$@"'


@pytest.fixture
def on_a_small_disk(tmp_path):
    """Runs a scenario of `small_disk.py` in a mount namespace of its own."""
    (disk := tmp_path / "disk").mkdir()
    inside = ["unshare", "-rm", "sh", "-c", _MOUNTED, disk]
    if not shutil.which("unshare") or subprocess.run([*inside, "true"], capture_output=True).returncode:
        pytest.skip("this user may not mount a small file system")

    def run(scenario, data):
        command = [*inside, sys.executable, "-m", "tests.trust.small_disk", scenario, disk, data]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=Path(__file__).parents[2], timeout=300
        )
        assert done.returncode == 0, done.stderr

    return run


@pytest.mark.parametrize("scenario", ["headless", "on_the_screen", "exporting", "reading_and_deleting"])
def test_a_full_disk_is_named_and_loses_nothing_stored(on_a_small_disk, colours, monkeypatch, scenario):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("light")), prepend=":")
    on_a_small_disk(scenario, colours)


@pytest.fixture
def scored(capsys, tiny_clip, colours, tmp_path):
    """A run on a copy of the data and of the model, and its test figures."""
    model = shutil.copytree(tiny_clip.removeprefix("hf:"), tmp_path / "model")
    cli = Shell(capsys, f"hf:{model}", shutil.copytree(colours, tmp_path / "data"))
    cli.start()
    return cli, cli.json("eval", "--run", "r")["results"]


def test_damaged_cache_files_are_rebuilt_with_the_same_scores(scored):
    files = sorted(cache_folder().glob("embeddings/*"))
    assert len(files) == 3
    files[0].write_bytes(b"no database")
    os.truncate(files[1], files[1].stat().st_size // 2)
    whole = files[2].read_bytes()
    files[2].write_bytes(
        whole[:8192] + bytes(byte ^ (place % 97 == 0) for place, byte in enumerate(whole[8192:]))
    )
    done = ipo("eval", "--run", "r", "--json")
    assert (json.loads(done.stdout)["results"], "Embedding images" in done.stderr) == (scored[1], True)
    assert "Embedding images" not in scored[0]("eval", "--run", "r").err


@pytest.mark.parametrize("change", ["repainted", "moved"])
def test_changed_images_give_the_old_score_from_the_cache_or_else_a_message(scored, change):
    cli, figures = scored
    if change == "moved":
        cli.data.rename(cli.data.with_name("elsewhere"))
    else:
        for path in cli.data.glob("red/*"):
            swatch(path, "blue")
    assert cli.json("eval", "--run", "r")["results"] == figures
    cli.text("cache", "clear")
    done = ipo("eval", "--run", "r")
    assert (done.returncode, done.stdout) == (2, "")
    assert ("is missing" if change == "moved" else "has changed") in done.stderr.splitlines()[-1]


def test_a_changed_image_is_not_sent_to_be_described(client, service, colours, tmp_path):
    data = shutil.copytree(colours, tmp_path / "data")
    run = client(dataset=str(data), captioner="openai:m", pictures="on")
    swatch(data / run.state.selection.train[0].path, "white")
    done = ipo("resume", "r", "--headless")
    assert (done.returncode, "has changed" in done.stderr, service.requests) == (2, True, [])


def test_changed_weights_are_refused_at_every_door_until_the_run_is_fitted_to_them(scored, tmp_path):
    from safetensors.numpy import load_file, save_file

    cli, path = scored[0], tmp_path / "model/model.safetensors"
    weights = load_file(path)
    save_file(weights | {"text_projection.weight": -weights["text_projection.weight"]}, path.with_name("new"))
    path.with_name("new").replace(path)
    doors = [("predict", "r", cli.data / "red"), ("export", "r", tmp_path / "r.onnx")]
    for command in (*doors, ("export", "r", tmp_path / "out", "--format", "classifier")):
        assert "not those that the run was fitted with" in cli.refusal(*command)
    with pytest.raises(api.UserError, match="not those that the run was fitted with"):
        api.Run("r").predict(cli.data / "red")
    assert "are not those that this run was scored with" in cli("eval", "--run", "r").err
    cli.text("resume", "r", "--headless")
    assert len(cli.json(*doors[0])) == 12


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (
            "INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('ipo_tui', 'm999')",
            "A newer ipo-tui",
        ),
        ("INSERT INTO records VALUES (2, 0, 0, 'noted', 2, '{}')", "A newer ipo-tui"),
        ("DROP TABLE records", "no such table"),
    ],
)
def test_a_newer_or_damaged_database_is_refused_untouched_and_the_others_still_list(client, statement, words):
    client("sound")
    client().close()
    with closing(sqlite3.connect(path := runs_folder() / "r/run.db")) as connection, connection:
        connection.execute(statement)
    before, done = path.read_bytes(), ipo("resume", "r", "--headless")
    assert (done.returncode, words in done.stderr, path.read_bytes()) == (2, True, before)
    listed = {run["name"]: run["status"] for run in json.loads(ipo("runs", "--json").stdout)}
    assert listed == {"r": "failed", "sound": "paused"}
