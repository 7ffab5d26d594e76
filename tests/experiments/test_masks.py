"""Sweeps over masks, and over sets with one novel class."""

import pytest

from tests.data.scenes import scenes

MASKS = """sets = ["four", "more"]
search = ["four"]
transfer = true
baselines = ["plain"]
[set.four]
path = "boxes"
[settings]
kind = "segmentation"
novel = "none"
"""


def test_a_sweep_over_masks_gives_evals_miou_on_its_own_set_and_on_another(
    cli, launcher, sweep_file, tmp_path
):
    scenes(tmp_path / "boxes")
    scenes(tmp_path / "more", count=18)
    file = sweep_file(MASKS)
    swept = cli.json("sweep", file)
    rows = {(row["set"], row["method"]): row["base"]["mean"] for row in swept["rows"]}
    runs = {job["results"][0]["set"]: job["run"] for job in swept["jobs"]}
    assert rows["four", "ipo"] == pytest.approx(cli.json("eval", "--run", runs["four"])["results"][-1]["all"])
    plain = cli.json("eval", "--run", runs["more"])["results"][0]["all"]
    assert rows["more", "plain"] == rows["more", "ipo, from four"] == pytest.approx(plain)
    text = cli.text("sweep", file, "--format", "markdown")
    assert "| mIoU | four | more | mean |" in text
    assert "accuracy" not in text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[vary]\nkind = ["classification", "segmentation"]', "cannot share a table"),
        ('baselines = ["coop"]\n[settings]\nkind = "segmentation"', "coop needs one label for each image"),
        ('[settings]\nkind = "segmentation"', "classes.txt"),
    ],
)
def test_what_masks_cannot_do_is_refused_before_any_job(cli, launcher, sweep_file, text, cause):
    assert cause in cli.refusal("sweep", sweep_file(text))
    assert not launcher.started


def test_a_lone_novel_class_has_no_figure_and_the_table_says_why(cli, launcher, sweep_file):
    file = sweep_file('baselines = ["coop"]\n[coop]\nupdates = 1\n[settings]\nnovel = "red"')
    rows = cli.json("sweep", file)["rows"]
    assert {"CoOp", "ipo"} <= {row["method"] for row in rows}
    assert all(row["novel"] is row["h"] is None and row["base"] for row in rows)
    table = cli.text("sweep", file, "--format", "markdown")
    assert "| novel | four |\n| --- | --- |\n| CoOp | – |" in table
    assert "four has no novel figure" in table
