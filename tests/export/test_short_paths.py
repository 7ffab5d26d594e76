"""A report names no folder of the machine that made it."""

import csv
import shutil

import pytest

from ipo_tui.run.catalogue import add_run
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.options import with_options
from ipo_tui.run.records import Record, RunStatus, StatusChanged
from ipo_tui.run.short_paths import short_message, short_path
from ipo_tui.run.steering import Tuned
from tests.data.colours import colour_folders


@pytest.mark.parametrize(
    ("path", "short"),
    [
        ("/home/ann/red/1.png", "1.png"),
        ("red/1.png", "red/1.png"),
        ("C:\\Users\\ann\\1.png", "1.png"),
        ("//server/share/ann/1.png", "1.png"),
        ("file:///home/ann/1.png", "1.png"),
        ("hf:/home/ann/tiny/", "hf:tiny"),
        ("open_clip:local-dir:/home/ann/tiny", "open_clip:local-dir:tiny"),
        ("local:Qwen/Qwen3.5-4B", "local:Qwen/Qwen3.5-4B"),
        ("https://example.org/a/1.png", "https://example.org/a/1.png"),
    ],
)
def test_an_absolute_path_keeps_its_last_name(path, short):
    assert short_path(path) == short


@pytest.mark.parametrize(
    ("message", "short"),
    [
        ("/home/ann lee/1.png is taken to be red/1.png.", "1.png is taken to be red/1.png."),
        ("In two classes: /a/b/1.png and /a/c/2.png, /3.png.", "In two classes: 1.png and 2.png, 3.png."),
        ("Cannot open hf:/a/m (No such file: '/a/m/w.bin').", "Cannot open hf:m (No such file: 'w.bin')."),
        ("Blank: /home/ann/pho…tos/1.png", "Blank: 1.png"),
        ("C:/Users/ann/1.png or D:\\ann\\2.png", "1.png or 2.png"),
        ("50/20/30, a / b, red (2)/1.png, https://example.org/a",) * 2,
    ],
)
def test_a_message_loses_its_folders_and_nothing_else(message, short):
    assert short_message(message) == short


def test_no_report_names_a_folder_of_the_data_a_model_or_a_classes_file(cli, tiny_clip, tmp_path):
    private = tmp_path / "Secret, Ann" / "secret v1.2 final"
    images = sorted(colour_folders(private / "images").glob("*/*.png"))
    model = shutil.copytree(tiny_clip.removeprefix("hf:"), private / "tiny")
    (private / "names.csv").write_text("label,name,description\nred,crimson,a warm colour\n")
    (broken := private / "broken.png").write_text("no image")
    twin = shutil.copy(images[0], private / "twin.png")
    rows = [(x, x.parent.name) for x in images] + [(x, "red") for x in (broken, twin, private / "gone.png")]
    (private / "lists").mkdir()
    with (private / "lists/data.csv").open("w") as file:
        csv.writer(file).writerows([("path", "label"), *rows, ("C:\\secret\\lost.png", "red")])
    flags = (
        "--strategy",
        "full",
        "--shots",
        "all",
        "--classes",
        private / "names.csv",
        "--model",
        f"hf:{model}",
    )
    cli.start(*flags, data=private / "lists/data.csv")
    cli.json("audit", "r")
    records, state = RunFolder.named("r").records(), RunFolder.named("r").state()
    assert str(private) in state.selection.train[0].path
    events = (
        Tuned.of(with_options(state.settings, {"llm": f"local:{private}/llm"})),
        StatusChanged(RunStatus.PAUSED, f"There is no folder {private}/llm; give another."),
    )
    last = records[-1]
    add_run("s", records + [Record(last.seq + n, last.time, last.step, x) for n, x in enumerate(events, 1)])
    texts = {each: cli.text("export", "s", "-", "--format", each) for each in ("html", "markdown", "json")}
    for text in texts.values():
        assert "hf:tiny" in text
        assert [each for each in ("Secret,", "secret v1", "secret\\", str(tmp_path)) if each in text] == []
    assert all(x in texts["html"] for x in ("broken.png", "lost.png", "--classes names.csv", "local:llm"))
