import shutil

from ipo_tui.api import Run
from ipo_tui.data.edits import sides_by_path
from ipo_tui.operations.data import Exclude, Label
from ipo_tui.operations.deployment import SetThresholds
from ipo_tui.operations.prompts import Reword
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.steering import Thresholded
from tests.data.colours import swatch


def test_on_grown_data_images_keep_their_side_and_the_run_its_names_settings_and_prompts(
    cli, images_of, tmp_path
):
    data = shutil.copytree(cli.data, tmp_path / "parts")
    cli.start("--shots", "all", "--task", "swatches", "--fit", "pad", "--budget", "9k", name="old", data=data)
    cli.json("inject", "old", "my own <CLASS>")
    Run("old").do(Reword("blue", "navy"))
    for index in range(12):
        swatch(data / "blue" / f"new_{index}.png", "blue")
        swatch(data / "black" / f"new_{index}.png", "black")
    old, new = cli.json("show", "old"), cli.json("run", data, "--from", "old", "--name", "new", "--seed", 9)
    assert new["settings"] == old["settings"] | {"seed": 9}
    assert [each["name"] for each in new["classes"]] == ["black", "navy", "green", "red", "yellow"]
    assert [(row["prompt"], row["origin"]) for row in new["prompts"]] == [
        ("a photo of <CLASS>", "seed"),
        ("my own <CLASS>", "human"),
    ]
    for side in ("train", "test"):
        assert set(images_of("old", side)) < set(images_of("new", side))


def test_labels_exclusions_and_thresholds_reach_a_new_run_and_a_fork(cli):
    cli.start("--shots", "all", name="old")
    first, second = (each.path for each in RunFolder.named("old").state().selection.train[:2])
    for operation in (Label((first,), "red"), Exclude((second,)), SetThresholds(0.9, 0.6)):
        Run("old").do(operation)
    cli.json("run", cli.data, "--from", "old", "--name", "new")
    cli.text("fork", "old", "--name", "twin")
    old, *others = (RunFolder.named(name).state() for name in ("old", "new", "twin"))
    for each in others:
        assert sides_by_path(each.selection) == sides_by_path(old.selection)
        assert each.steering.thresholds == Thresholded(0.9, 0.6)
