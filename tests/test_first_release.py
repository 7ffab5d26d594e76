"""A program and a classifier export, with what the first release gave for them."""

import json
import runpy
import shutil
from functools import partial
from pathlib import Path

import pytest
from safetensors import safe_open

from ipo_tui import api
from ipo_tui.cli.main import main

FIXTURES = Path(__file__).parent / "fixtures"


def rounded(text):
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number), abs=1e-4))


def run_script(monkeypatch, capsys, script, *arguments):
    monkeypatch.setattr("sys.argv", [str(each) for each in (script, *arguments)])
    runpy.run_path(str(script), run_name="__main__")
    return capsys.readouterr().out


@pytest.fixture
def printed(service, colours, tiny_clip, monkeypatch, capsys):
    """With the upgrade step for a program that took the first release's default strategy."""
    monkeypatch.setattr(api, "create", partial(api.create, strategy="ipo"))
    return json.loads(run_script(monkeypatch, capsys, FIXTURES / "program-v1.py", colours, tiny_clip))


def renumbered(found):
    """An id is its record's number, and a run now records more between its candidates. Their order holds."""
    rows = found["injected"] + found["memory"]
    order = sorted({row["id"] for row in rows})
    return found | {
        key: [row | {"id": order.index(row["id"])} for row in found[key]] for key in ("injected", "memory")
    }


def test_the_program_prints_what_it_did(printed):
    assert renumbered(printed) == renumbered(rounded((FIXTURES / "program-v1.json").read_text()))


def test_the_old_script_gives_the_same_labels_with_a_new_export(
    printed, colours, tiny_clip, tmp_path, monkeypatch, capsys
):
    old, new = FIXTURES / "classifier-v1", tmp_path / "new"
    assert main(["export", "first", str(new), "--format", "classifier"]) == 0
    capsys.readouterr()
    shutil.copy(old / "classify.py", new)
    shutil.copytree(tiny_clip.removeprefix("hf:"), new / "tiny-clip")
    monkeypatch.chdir(new)  # the old script takes a model's path from the working folder
    for folder in (old, new):
        lines = run_script(monkeypatch, capsys, folder / "classify.py", *(colours / "red").iterdir())
        rows = map(rounded, lines.splitlines())
        assert {Path(x["path"]).name: [x["label"], x["confidence"]] for x in rows} == printed["labels"]
    then, now = (safe_open(each / "classifier.safetensors", "np").metadata() for each in (old, new))
    for key in then.keys() - {"model", "weights", "preprocessing"}:
        assert now[key] == then[key]
    assert json.loads(now["preprocessing"]).items() >= json.loads(then["preprocessing"]).items()
