"""The report to hand over."""

import base64
import csv
import io
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix

from ipo_tui.api import Run
from ipo_tui.export.html.sections import address
from ipo_tui.operations.analyses import CountConfusions
from ipo_tui.operations.data import Label
from ipo_tui.operations.history import Undo
from ipo_tui.operations.prompts import Choose
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.run.folder import RunFolder
from tests.data.colours import colour_folders, swatch
from tests.data.scenes import scenes
from tests.export.page import Page

FULL = "--strategy", "full"
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def report(cli, tmp_path):
    def export(name="r"):
        cli.text("export", name, tmp_path / "report.html", "--force")
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return export


def state():
    return RunFolder.named("r").state()


def test_users_text_stays_text_and_the_file_needs_nothing_else(cli, report, tmp_path):
    name, sentence, task = '<b>&amp;"é', "</td><script>x()</script>{{7*7}}", "<i>it's</i> $HOME"
    data = colour_folders(tmp_path / "<u>")
    for file in (data / "red").iterdir():
        file.rename(file.with_name(f'" onload="{file.name}'))
    with (tmp_path / "c.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([("label", "name"), ("red", name)])
    cli.start("--classes", tmp_path / "c.csv", "--task", task, data=data)
    typed = PromptSet(("<em><CLASS>",), (Sentence("red", sentence, 0.5),))
    [candidate] = Run("r").inject(typed)
    Run("r").do(Choose(candidate.id))
    page = report()
    assert page.tags.isdisjoint({"script", "u", "em", "link", "iframe"})
    assert not page.values("onload")
    assert all(each in page.text("sentences") for each in (name, sentence, "<em><CLASS>"))
    assert name in page.rows("confusions")[0]
    assert task in page.text(None)
    assert "wrote or edited 1 prompt" in page.text("reproduce")
    assert {each[1:] for each in page.values("href")} <= set(page.values("id"))
    for each in page.values("src"):
        assert (
            Image.open(io.BytesIO(base64.b64decode(each.removeprefix("data:image/jpeg;base64,")))).width == 16
        )
    assert any(each.startswith('red/" onload="') for each in page.values("alt"))


def test_the_figures_are_those_of_the_held_out_predictions_and_no_test_image_is_read(cli, report, tmp_path):
    cli.start("--shots", 6, data=colour_folders(tmp_path / "data"))
    before = state()
    for each in before.selection.test:
        (tmp_path / "data" / each.path).unlink()
    page, outcomes = report(), before.estimated.outcomes
    assert state().last == before.last
    assert "Not measured" in page.text("summary")
    assert "could not be shown" not in page.text("summary")
    assert f"{before.estimate.accuracy:.1f}%" in page.text("summary")
    expected = confusion_matrix([each.truth for each in outcomes], [each.predicted for each in outcomes])
    assert [[int(x or 0) for x in row[1:]] for row in page.rows("confusions")[1:]] == expected.tolist()
    recalls = {row[0]: row[1] for row in page.rows("classes")}
    for index, each in enumerate(before.classes):
        right = int(expected[index, index])
        low, high = binomtest(right, 6).proportion_ci(method="wilson")
        assert recalls[each.name] == f"{right / 6:.0%} {right} of 6 {100 * low:.0f}–{100 * high:.0f}"
    worst = max((each for each in outcomes if not each.correct), key=lambda each: each.confidence)
    assert page.values("alt")[0] == worst.path
    assert page.rows("images")[-1] == ["All images", "48", "24", str(len(before.selection.test))]
    assert f"Estimated accuracy {before.estimate.accuracy:.1f}" in cli.text(
        "export", "r", "-", "--format", "markdown"
    )


def test_recorded_test_figures_are_shown_with_their_tries_until_a_test_label_changes(cli, report):
    cli.start(*FULL, "--residual")
    row = cli.json("eval", "--run", "r", "--prompt", "one <CLASS>", "--prompt", "two <CLASS>")["results"][-1]
    Run("r").do(CountConfusions(state().best.prompt_set, "test"))
    page = report()
    assert f"Test accuracy {row['all']:.1f}%" in page.text("summary")
    assert "Prompts tried on the test images: 3." in page.text("summary")
    assert f"the words alone reach {row['words_only']['all']:.1f}%" in page.text("parts")
    assert f"{row['all'] - row['words_only']['all']:+.1f} points" in page.text("parts")
    assert "Confusion matrix on test images" in page.text("confusions")
    assert len(state().tested) == 3
    Run("r").do(Label((state().selection.test[0].path,), "red"))
    page = report()
    assert "Not measured" in page.text("summary")
    assert "test images" not in page.text("confusions")
    assert "labelled 1 image" in page.text("reproduce")
    cli.json("eval", "--run", "r", "--no-linear-head")
    assert "Not measured" not in report().text("summary")
    Run("r").do(Undo())
    assert "Not measured" in report().text("summary")


def test_the_command_in_the_report_repeats_the_run_beside_its_files(
    cli, report, tiny_clip, tmp_path, monkeypatch
):
    first = cli.start(*FULL, "--residual", "--seed", 7, "--task=-it's $A", "--novel", "red")
    text = report().text("reproduce")
    command = text[text.index("ipo-tui run") : text.index("Vision model")]
    data, model = (tmp_path / each.name for each in (cli.data, Path(tiny_clip)))
    data.symlink_to(cli.data)
    model.symlink_to(tiny_clip.removeprefix("hf:"))
    monkeypatch.chdir(tmp_path)
    again = cli.json(*shlex.split(command)[1:], "--name", "again", "--device", "cpu")
    assert again["settings"] == first["settings"] | {"dataset": str(data), "model": f"hf:{model}"}
    assert again["best"] == first["best"]


def test_at_one_shot_the_figures_are_said_to_be_of_training_images(cli, report):
    cli.start("--shots", 1)
    page = report()
    assert "no image can be held out" in page.text("summary")
    assert "their figures are too high" in page.text("classes")
    assert sum(int(x or 0) for row in page.rows("confusions")[1:] for x in row[1:]) == 4


def test_a_run_without_labels_claims_no_figure_and_shows_what_predict_answers(cli, report, tmp_path):
    for number in range(6):
        swatch(tmp_path / "loose" / f"{number}.png", ("red", "blue")[number % 2])
    cli.start("--classes", "red,blue", data=tmp_path / "loose")
    page = report()
    assert "No estimate" in page.text("summary")
    assert "Without a label: 6" in page.text("images")
    assert not page.rows("classes") + page.rows("parts")
    said = Counter(row["label"] for row in cli.json("predict", "r", tmp_path / "loose"))
    assert Counter({name: int(count) for name, count, _ in page.rows("guesses")[1:]}) == said


def test_masks_have_ious_and_their_worst_images_beside_truth_and_prediction(cli, report, tmp_path):
    cli.start("--kind", "segmentation", "--val-shots", 2, "--shots", 2, data=scenes(tmp_path / "scenes"))
    page = report()
    ious = [float(row[1].partition("%")[0]) for row in page.rows("classes")[1:]]
    assert sum(ious) / 4 == pytest.approx(state().estimate.accuracy, abs=0.5)
    assert (
        page.values("alt").count("true mask")
        == page.values("alt").count("predicted mask")
        == len(state().selection.val)
    )


def test_a_matrix_of_many_classes_keeps_the_most_confused_and_every_image_of_their_rows(
    cli, report, tmp_path
):
    for label in range(24):
        for number in range(4):
            swatch(tmp_path / "many" / f"kind {chr(97 + label)}" / f"{label}-{number}.png")
    cli.start("--shots", 2, data=tmp_path / "many")
    page = report()
    header, *rows = page.rows("confusions")
    assert (len(header), header[-1]) == (22, "any other")
    assert [sum(int(x or 0) for x in row[1:]) for row in rows[:20]] == [2] * 20
    assert len(page.rows("images")) == 26


def test_without_its_images_a_run_keeps_its_figures(cli, report, tmp_path):
    cli.start(data=colour_folders(tmp_path / "data"))
    whole = report()
    shutil.rmtree(tmp_path / "data")
    page = report()
    assert (page.rows("classes"), page.values("src")) == (whole.rows("classes"), [])
    assert "could not be shown" in page.text("summary")


@pytest.mark.parametrize("file", ["history-v1.jsonl", "history-v1-masks.jsonl"])
def test_a_run_of_the_first_release_without_its_model_says_why_it_has_no_estimate(cli, report, file):
    run = cli.json("import", FIXTURES / file, "--name", "r")
    page = report()
    assert "No estimate" in page.text("summary")
    assert "There is no model folder tiny" in page.text("summary")
    assert run["best"]["prompt_set"]["templates"][0] in page.text("sentences")


def test_a_picture_carries_no_comment_of_the_users_file():
    image = Image.new("RGB", (8, 8))
    image.info["comment"] = b"private"
    assert b"private" not in base64.b64decode(address(image).partition(",")[2])
