"""Which format a file's name asks for, and the formats that need no model."""

import csv
from pathlib import Path

import pytest

from ipo_tui.errors import UserError
from ipo_tui.exports.formats import choose_format


@pytest.mark.parametrize(
    ("file", "given", "chosen"),
    [
        ("r", None, "history"),
        ("r.2026-01", None, "history"),
        ("r.TXT", None, "prompts"),
        ("r.txt", "markdown", "markdown"),
        ("r.csv", None, "csv"),
        ("r.csv", "manifest", "manifest"),
        ("r.v2", "classifier", "classifier"),
    ],
)
def test_a_known_ending_picks_the_format(file, given, chosen):
    assert choose_format(Path(file), given).name == chosen


@pytest.mark.parametrize(
    ("file", "given", "advice"),
    [
        ("r.md", "history", "end the name with .jsonl"),
        ("r.jsonl", "json", "end the name with .json,"),
        ("r.txt", "classifier", "folder"),
        ("r.PDF", None, "No export is a .pdf file"),
        ("r.safetensors", None, "--format classifier"),
        ("r", "yaml", "choose one of history"),
    ],
)
def test_an_ending_of_another_format_is_refused(file, given, advice):
    with pytest.raises(UserError, match=advice):
        choose_format(Path(file), given)


def test_the_prompts_can_be_injected_and_the_manifest_run(cli, tmp_path):
    run = cli.start()
    cli.text("export", "r", tmp_path / "r.txt")
    assert run["best"]["prompt"] in (tmp_path / "r.txt").read_text().splitlines()
    cli.text("inject", "r", "--file", tmp_path / "r.txt")
    cli.text("export", "r", tmp_path / "r.csv", "--format", "manifest")
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert {Path(row["path"]).parent for row in rows} == {cli.data / row["label"] for row in rows}
    assert cli.start(name="again", data=tmp_path / "r.csv")["best"]["loss"] == run["best"]["loss"]
