"""`predict` with several runs."""

import csv
import io

from ipo_tui import api
from ipo_tui.search import models
from ipo_tui.vision.cache import ImageEmbeddings
from tests.data.colours import swatch


def test_each_image_gets_one_row_with_each_runs_own_answer_and_is_embedded_once(cli, tmp_path, monkeypatch):
    for number in range(8):
        swatch(tmp_path / f"tones/dark/{number}.png", "black")
        swatch(tmp_path / f"tones/light/{number}.png", "white")
    cli.start(name="colour")
    cli.start(name="tone", data=tmp_path / "tones")
    images = [swatch(tmp_path / f"new/{x}.png", x, seed="new") for x in ("orange", "purple", "red")]
    (tmp_path / "new/broken.png").write_bytes(b"no image")
    loads, frames, load, encode = [], [], models.load_model, ImageEmbeddings._encode
    monkeypatch.setattr(models, "load_model", lambda *given: loads.append(1) or load(*given))
    monkeypatch.setattr(ImageEmbeddings, "_encode", lambda self, x: frames.extend(x) or encode(self, x))

    done = cli("predict", "colour,tone", tmp_path / "new", "--csv")
    assert (len(loads), len(frames), done.err.count("broken.png")) == (1, len(images), 1)
    table, rows = list(csv.DictReader(io.StringIO(done.out))), cli.json("predict", "colour,tone", *images)
    found = api.predict(["colour", api.Run("tone")], tmp_path / "new")
    for name in ("colour", "tone"):
        alone = cli.json("predict", name, *images)
        assert [{"path": row["path"], **row["runs"][name]} for row in rows] == alone
        assert [(x["path"], x[f"{name}.label"]) for x in table] == [(x["path"], x["label"]) for x in alone]
        assert [found[path][name].probability for path in images] == [x["probability"] for x in alone]
    assert len(cli.text("predict", "colour,tone", *images).splitlines()) == 1 + len(images)

    assert "single run" in cli.refusal("predict", "colour,tone", *images, "--sort-into", tmp_path / "out")
    assert "once" in cli.refusal("predict", "tone,tone", *images)
    assert "absent" in cli.refusal("predict", "tone,absent", *images)
    cli.text("rename", "tone", "colour,tone")
    assert "runs" not in cli.json("predict", "colour,tone", *images)[0]
