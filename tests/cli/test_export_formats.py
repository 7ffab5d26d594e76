"""Which format a file's name asks for, and the formats that need no model."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

from ipo_tui.errors import UserError
from ipo_tui.export.formats import choose_format
from ipo_tui.run.folder import RunFolder
from tests.data.colours import swatch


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


def test_a_run_from_a_manifest_counts_the_same_images_and_keeps_thresholds_and_offers(cli, tmp_path):
    for number in range(32):
        swatch(tmp_path / "photos" / f"{number}.png", ("red", "blue")[number % 2])
    flags = "--strategy", "full", "--shots", "all"
    cli.start(*flags, "--classes", "red,+ve", data=tmp_path / "photos")
    cli.text("label", "r", "0.png", "red")
    cli.text("label", "r", "1.png", "+ve")
    cli.text("queue", "r", "--at-random", "--count", 6)
    for path in sorted(RunFolder.named("r").state().steering.drawn)[1:]:
        cli.text("label", "r", path, ("red", "+ve")[int(Path(path).stem) % 2])
    cli.text("threshold", "r", "--probability", 0.8)
    cli.text("export", "r", tmp_path / "r.csv", "--format", "manifest")
    cli.start(*flags, name="again", data=tmp_path / "r.csv")
    old, new = (RunFolder.named(name).state() for name in ("r", "again"))
    counted = [{each.path for each in state.estimated.outcomes} for state in (old, new)]
    assert counted[0] == counted[1] == set(old.selection.corrected) - {"0.png", "1.png"}
    assert (new.steering.thresholds.probability, len(counted[1]) > 1) == (0.8, True)
    assert new.steering.drawn == old.steering.drawn - set(old.selection.corrected) != set()


def test_a_column_is_refused_without_a_table_unless_it_is_inherited(cli, tmp_path):
    assert "--label-column has no effect" in cli.refusal(*cli.starting("--label-column", "coat"))
    assert "--image-column has no effect" in cli.refusal("eval", cli.data, "--image-column", "file")
    rows = (f"{file},{file.parent.name}\n" for file in cli.data.glob("*/*"))
    (tmp_path / "a.csv").write_text("".join(["path,coat\n", *rows]))
    first = cli.start("--label-column", "coat", data=tmp_path / "a.csv")
    assert cli.start("--from", "r", name="again")["images"] == first["images"]


def test_a_text_export_loads_no_model_library(cli):
    cli.start()
    script = """
import sys
from pathlib import Path
from ipo_tui.export.formats import FORMATS
from ipo_tui.export.writers import export_run
from ipo_tui.run.folder import RunFolder

for name in FORMATS.keys() - {"classifier", "onnx", "html"}:  # a report may have to score images
    assert export_run(RunFolder.named("r"), Path("-"), name).text
print(sorted({"torch", "onnx", "onnxruntime"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
