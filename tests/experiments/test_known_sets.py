"""The sets by name. torchvision reads small copies of the real archives' contents; nothing is fetched."""

import json
from pathlib import Path
from urllib.error import URLError

import pytest
from scipy.io import savemat

from ipo_tui.data.readers.coop import dataset_path
from ipo_tui.data.selector import select
from ipo_tui.experiments.downloads import download_if_missing
from ipo_tui.run.folder import RunFolder
from ipo_tui.settings import Settings
from tests.data.colours import swatch


def write(root, files):
    for name, text in files.items():
        if text is None:
            swatch(Path(root, name), seed=name)
        else:
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)


def folders(start, names, count=10):
    return {f"{start}/{name}/{index}.jpg": None for name in names for index in range(count)}


def aircraft(start):
    lists = {
        f"{start}/images_variant_{split}.txt": f"{split}1 707-320\r\n{split}2 Cessna 172\r\n"
        for split in ("train", "val", "test", "trainval")
    }
    images = {
        f"{start}/images/{split}{index}.jpg": None for split in ("train", "val", "test") for index in "12"
    }
    return lists | images | {f"{start}/variants.txt": "Cessna 172\n707-320\n"}


def chosen(name, novel="none"):
    selection = select(Settings(str(dataset_path(name)), shots=16, novel=novel))
    return [each.name for each in selection.classes], len(selection.train), len(selection.test), selection


@pytest.fixture
def eurosat(data):
    write(data / "eurosat", folders("2750", ["b", "a", "c", "d"], 2))
    splits = {
        split: [[f"{name}/{index}.jpg", label, name * 3] for label, name in enumerate("bacd")]
        for index, split in enumerate(("train", "test"))
    }
    (data / "eurosat" / "split_zhou_EuroSAT.json").write_text(json.dumps(splits))


def test_a_set_is_found_by_name_with_coops_order_and_half_of_it_novel(eurosat):
    names, train, test, selection = chosen("EuroSAT", novel="half")
    assert (names, train, test, selection.novel) == (["bbb", "aaa", "ccc", "ddd"], 2, 4, (2, 3))


def test_a_folder_of_that_name_goes_first(eurosat, tmp_path, monkeypatch):
    (tmp_path / "eurosat").mkdir()
    monkeypatch.chdir(tmp_path)
    assert dataset_path("eurosat") == tmp_path / "eurosat"


def test_aircraft_has_the_order_of_its_variants_file(data):
    write(data, aircraft("fgvc_aircraft"))
    names, train, test, selection = chosen("FGVCAircraft")
    assert (names, train, test) == (["Cessna 172", "707-320"], 2, 2)
    assert {each.path: each.label for each in selection.test} == {
        "images/test1.jpg": 1,
        "images/test2.jpg": 0,
    }


def test_imagenet_is_tested_on_its_val_split_in_the_order_of_its_folders(data):
    ids = ["n01440764", "n01443537", "n01484850"]
    write(data / "imagenet", folders("images/train", ids, 3) | folders("images/val", ids, 2))
    write(
        data / "imagenet", {"classnames.txt": "n01484850 white shark\nn01440764 tench\nn01443537 goldfish\n"}
    )
    names, train, test, selection = chosen("imagenet", novel="half")
    assert (names, train, test, selection.novel) == (["tench", "goldfish", "white shark"], 6, 6, (2,))
    assert all(each.path.startswith("val/") for each in selection.test)


def test_a_set_that_cannot_be_downloaded_says_what_to_put_where(cli, data):
    assert f"put SUN397/ and split_zhou_SUN397.json in {data / 'sun397'}" in cli.refusal("eval", "sun397")


ARCHIVES = {
    "eurosat": ("eurosat", folders("2750", ["Forest", "SeaLake"]), ["Forest", "Sea or Lake"], 10, 6),
    "caltech101": (
        "caltech",
        folders("101_ObjectCategories", ["BACKGROUND_Google", "Faces", "Faces_easy", "sea_horse"])
        | {"caltech-101/README": "", "caltech-101.zip": ""},
        ["face", "sea horse"],
        10,
        6,
    ),
    "dtd": (
        "dtd",
        folders("dtd/images", ["banded", "woven"], 3)
        | {
            f"dtd/labels/{x}1.txt": f"woven/{n}.jpg\nbanded/{n}.jpg\n"
            for n, x in enumerate(("train", "val", "test"))
        },
        ["banded", "woven"],
        2,
        2,
    ),
    "food101": (
        "food101",
        folders("food-101/images", ["apple_pie", "pho"], 2)
        | {
            f"food-101/meta/{split}.json": json.dumps(
                {name: [f"{name}/{n}"] for name in ("pho", "apple_pie")}
            )
            for n, split in enumerate(("train", "test"))
        },
        ["apple pie", "pho"],
        2,
        2,
    ),
    "oxford_pets": (
        "oxford_iiit_pet",
        {f"images/{name}_{n}.jpg": None for name in ("Abyssinian", "shiba_inu") for n in (0, 1)}
        | {
            f"annotations/{split}.txt": f"Abyssinian_{n} 1 1 1\nshiba_inu_{n} 2 2 1\n"
            for n, split in enumerate(("trainval", "test"))
        },
        ["abyssinian", "shiba inu"],
        2,
        2,
    ),
    "oxford_flowers": (
        "flowers102",
        {f"jpg/image_{n:05}.jpg": None for n in range(1, 7)},
        ["pink primrose", "hard-leaved pocket orchid"],
        2,
        2,
    ),
    "fgvc_aircraft": ("fgvc_aircraft", aircraft("fgvc-aircraft-2013b/data"), ["Cessna 172", "707-320"], 2, 2),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_download_has_coops_names_and_says_when_the_split_is_another(data, monkeypatch, name):
    module, files, *expected = ARCHIVES[name]

    def unpack(url, download_root, **_):
        write(download_root, files)

    def flower_labels(url, root, **_):
        splits = {"trnid": [1, 2], "valid": [3, 4], "tstid": [5, 6]}
        savemat(Path(root, url.rpartition("/")[2]), splits | {"labels": [1, 2] * 3})

    monkeypatch.setattr(f"torchvision.datasets.{module}.download_and_extract_archive", unpack)
    monkeypatch.setattr("torchvision.datasets.flowers102.download_url", flower_labels)
    monkeypatch.setattr("torchvision.datasets.flowers102.check_integrity", lambda *_: True)
    notes = []
    for _ in range(2):
        download_if_missing(name, notes.append)
    *found, selection = chosen(name)
    assert (found, len(notes)) == (expected, 1)
    assert any("not CoOp's" in each for each in selection.warnings) == (name != "fgvc_aircraft")


def test_a_download_that_breaks_off_leaves_nothing_and_says_what_to_put_where(cli, data, monkeypatch):
    def unpack(url, download_root, **_):
        write(download_root, folders("2750", ["Forest"]))
        raise URLError("no route")

    monkeypatch.setattr("torchvision.datasets.eurosat.download_and_extract_archive", unpack)
    refusal = cli.refusal("eval", "eurosat")
    assert "no route" in refusal
    assert f"split_zhou_EuroSAT.json in {data / 'eurosat'}" in refusal
    assert list((data / "torchvision").iterdir()) == []


def test_the_papers_preset_yields_to_flags_and_says_where_the_run_departs(cli, eurosat):
    done = cli(*cli.starting("--preset", "paper", "--llm", "manual", "--history", 3, data="eurosat"))
    state = RunFolder.named("r").state()
    assert (state.settings.captions, state.settings.history, state.settings.novel) == (128, 3, "half")
    said = (
        "GPT-3.5 no longer exists",
        "--history is 3, not 20",
        ", not clip",
        "--shots is 4",
        "CoOp's split 8,100",
    )
    assert [each for each in said if each not in done.err] == []
    assert "--candidates" not in done.err
    assert any("GPT-3.5" in each for each in state.selection.warnings)
