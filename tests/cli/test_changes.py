"""What got better and what got worse."""

from pathlib import Path

from ipo_tui.analysis.changes import HeldOutImage, changes
from tests.data.colours import swatch


def test_a_change_tells_its_classes_and_the_command_lists_the_images(cli, tmp_path, images_of):
    cli.start("--shots", 6, name="words")
    cli.start("--shots", 6, "--strategy", "full")
    assert "Nothing that you did" in cli.refusal("changes", "r")

    mistakes = cli.json("confusion", "words")["mistakes"]
    found = cli.json("changes", "r", "words")
    assert [(x["effect"], Path(x["path"]).name, x["before"]) for x in found["images"]] == sorted(
        ("fixed", Path(x["path"]).name, x["predicted"]) for x in mistakes
    )
    recalls = {x["label"]: round(x["recall"], 2) for x in cli.json("confusion", "words")["classes"]}
    assert {x["label"]: (x["before"], x["after"]) for x in found["classes"]} == {
        x: (y, 100) for x, y in recalls.items()
    }
    assert "broken: worse" in cli.text("changes", "words", "r")

    for number in range(24):  # a class that looks just like another
        swatch(tmp_path / f"more/train/crimson/{number}.png", "red")
    said = cli.text("add", "r", tmp_path / "more")
    cli.text("threshold", "r", "--keep", 0.9)
    found = cli.json("changes", "r")
    assert {(x["effect"], x["before"], x["after"]) for x in found["images"]} == {("broken", "red", "crimson")}
    assert (found["classes"][0]["label"], found["since"].startswith("added")) == ("red", True)
    assert [x["label"] for x in found["classes"] if x["before"] is None] == ["crimson"]
    assert found["verdict"] in said and "yellow" not in said
    cli.text("undo", "r")
    assert cli.json("undo", "r")["changes"]["fixed"] == found["broken"]

    cli.start("--shots", 1, name="one")
    assert "two a class" in cli.refusal("changes", "one", "r")


def test_both_sides_are_judged_by_the_later_tags_without_the_uncertain_ones():
    before = {1: HeldOutImage("a", ("dog",), ("cat",)), 2: HeldOutImage("b", ("cat",), ("dog",))}
    after = {
        1: HeldOutImage("a", ("cat",), ("cat", "dog"), ("dog",)),
        2: HeldOutImage("b", ("cat",), ("cat",)),
    }
    found = changes("", before, after, "F1")
    assert [(each.path, each.effect) for each in found.images] == [("b", "fixed")]
    assert [(each.label, each.before, each.after) for each in found.classes] == [("cat", 66.67, 100)]
