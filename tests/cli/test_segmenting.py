import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

from ipo_tui import api
from tests.data.scenes import save_mask, scene, scenes
from tests.llm.loopback import text_of

KIND = "--kind", "segmentation"


@pytest.fixture
def data(tmp_path):
    return scenes(tmp_path / "scenes")


def test_the_loop_tells_the_llm_of_miou_and_of_no_novel_class(cli, data, service):
    run = cli.start(
        *KIND,
        "--llm",
        "openai:m",
        "--steps",
        2,
        "--novel",
        "blue",
        "--strategy",
        "full",
        "--sources",
        "none",
        data=data,
    )
    assert (run["status"], run["settings"]["metric"]) == ("finished", "miou")
    asked = text_of(service.requests[-1])
    assert "each after its mIoU and loss" in asked
    assert "accuracy" not in asked
    assert "blue" not in asked
    assert "mIoU" in cli.text("show", "r")
    assert cli.json("occlude", "--run", "r")["rows"][0]["base"] == pytest.approx(run["best"]["accuracy"])
    row = cli.json("eval", "--run", "r")["results"][-1]
    assert row["all"] == pytest.approx((3 * row["base"] + row["novel"]) / 4)


def test_a_history_with_masks_comes_back_whole(cli, data, tmp_path):
    run = cli.start(*KIND, data=data)
    cli.text("export", "r", tmp_path / "r.jsonl")
    assert cli.json("import", tmp_path / "r.jsonl", "--name", "again") == run | {"name": "again"}
    assert cli.json("eval", "--run", "again") == cli.json("eval", "--run", "r")


def test_predicted_masks_have_the_datas_indices_and_give_evals_figure(cli, data, tmp_path, images_of):
    for number in range(24):
        indices = scene(number)[1]
        save_mask(
            np.where(indices == 255, 9, indices * 50).astype(np.uint8), data / f"masks/s{number:02}.png"
        )
    (data / "classes.txt").write_text("0 background\n9 ignore\n50 red\n100 green\n150 blue")
    cli.start(*KIND, data=data)
    images, out = images_of("r", "test"), tmp_path / "out"
    rows = cli.json("predict", "r", *images, "--out", out)
    truth, said = (
        np.concatenate([np.ravel(Image.open(folder / "masks" / image.name)) for image in images])
        for folder in (data, out)
    )
    expected = 100 * jaccard_score(truth[truth != 9], said[truth != 9], average="macro")
    assert cli.json("eval", "--run", "r")["results"][-1]["all"] == pytest.approx(expected, abs=0.02)
    assert Image.open(rows[0]["overlay"]).size == Image.open(images[0]).size
    found = api.Run("r").predict(images[0], data / "classes.txt")
    assert found == {images[0]: (rows[0]["label"], rows[0]["confidence"])}
    assert np.array_equal(found[images[0]].mask, Image.open(rows[0]["mask"]))
    assert list(found.skipped) == [data / "classes.txt"]
    assert sum(rows[0]["shares"].values()) == pytest.approx(1)
    assert (out / "classes.txt").read_text().splitlines()[1] == "50 red"
    assert "is not empty" in cli.refusal("predict", "r", images[0], "--out", out)
    assert "own masks" in cli.refusal("predict", "r", images[0], "--out", data, "--force")
    assert len(cli.json("predict", "r", images[0], out, "--out", out, "--force")) == 1


def test_no_mask_overwrites_another_and_a_bad_file_is_skipped(cli, data, tmp_path):
    cli.start(*KIND, data=data)
    for name in ("a/x.png", "a/x.jpg", "b/x.png"):
        (tmp_path / "new" / name).parent.mkdir(parents=True, exist_ok=True)
        scene(0)[0].save(tmp_path / "new" / name)
    (tmp_path / "new/b/torn.png").write_bytes(b"torn")
    done = cli("predict", "r", tmp_path / "new", "--out", tmp_path / "out")
    assert (done.status, "torn.png" in done.err) == (0, True)
    masks = {str(path.relative_to(tmp_path / "out/masks")) for path in tmp_path.glob("out/masks/*/*")}
    assert masks == {"a/x.png.png", "a/x.jpg.png", "b/x.png"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--metric", "miou"), "add --kind segmentation"),
        ((*KIND, "--metric", "balanced"), "drop --metric"),
        ((*KIND, "--fit", "crop"), "drop --fit"),
    ],
)
def test_flags_that_do_not_suit_the_kind_are_refused(cli, data, flags, words):
    assert words in cli.refusal("eval", data, *cli.scoring, *flags)


def test_masks_are_not_taken_for_a_class_without_a_warning(cli, data):
    assert "--kind segmentation" in cli("eval", data, *cli.scoring).err
