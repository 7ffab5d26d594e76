"""The defaults on real images, with the default vision model. It downloads that model once."""

import shutil

from ipo_tui.paths import bundled

LOOKS = {
    "1_trouser": ("two long legs side by side", "a pair of trousers"),
    "7_sneaker": ("a low shoe seen from the side", "a trainer with a flat sole"),
    "8_bag": ("a handbag with a strap", "a rectangular bag"),
}


def test_descriptions_classify_photos_whose_class_names_mean_nothing(cli, tmp_path, warm_cache):
    rows = ["label,description"]
    for code, (folder, looks) in zip(("qx", "vz", "wk"), LOOKS.items(), strict=True):
        rows += [f"{code},{each}" for each in looks]
        for side in ("train", "test"):
            (place := tmp_path / "data" / side / code).mkdir(parents=True)
            for image in sorted((bundled("fashion-mnist") / side / folder).iterdir())[:4]:
                shutil.copy(image, place)
    (file := tmp_path / "classes.csv").write_text("\n".join(rows))
    flags = "--name", "r", "--llm", "none", "--classes", file
    run = cli.json("run", tmp_path / "data", *flags)
    assert (run["status"], run["settings"]["model"]) == ("finished", "siglip2")
    assert {f"{each['class']},{each['text']}" for each in run["best"]["sentences"]} == set(rows[1:])
    plain, result = cli.json("eval", "--run", "r", "--no-linear-head")["results"]
    assert plain["all"] < 70 < 90 < result["all"]
    assert run["estimate"]["low"] < result["all"] <= run["estimate"]["high"]
