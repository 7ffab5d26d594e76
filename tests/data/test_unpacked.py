"""The images of Parquet files in the cache."""

import shutil
from argparse import Namespace
from pathlib import Path

import pyarrow.parquet
import pytest

from ipo_tui.cli import catalogue
from ipo_tui.data.readers import unpacked
from ipo_tui.paths import bytes_in, cache_folder
from ipo_tui.vision.cache import DiskCache
from tests.data.trees import catalog

IMAGE = 50_000  # bytes; a shard has two


@pytest.fixture(autouse=True)
def room_for_five_images(private_home, monkeypatch):
    monkeypatch.setenv("IPO_TUI_CACHE_GB", str(5 * IMAGE / 10**9))
    yield
    unpacked.release()


def read(folder, shards=1, fill=b"a"):
    folder.mkdir(exist_ok=True)
    rows = [{"image": {"bytes": fill * IMAGE, "path": "x.png"}, "label": pet} for pet in ("cat", "dog")]
    for shard in range(shards):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / f"train-{shard}.parquet")
    return [Path(entry.path) for entry in catalog(folder).entries]


def test_past_the_limit_the_set_used_longest_ago_goes(tmp_path):
    sets = [read(tmp_path / name) for name in "abc"]
    assert [all(map(Path.exists, images)) for images in sets] == [False, True, True]
    assert bytes_in(cache_folder()) < 5 * IMAGE


def test_a_set_stays_while_it_is_in_use_and_then_makes_room_for_embeddings(tmp_path):
    images = read(tmp_path / "a", shards=4)
    (first := DiskCache("first")).put({"key": b"value"})
    assert [image.exists() for image in images] == [True] * 8
    unpacked.release()
    DiskCache("second").put({"key": b"value"})
    assert (any(map(Path.exists, images)), first.get(["key"])) == (False, {"key": b"value"})


def test_clearing_the_cache_removes_the_images(tmp_path, capsys):
    read(tmp_path / "a")
    unpacked.release()
    catalogue.clear_cache(Namespace(json=True))
    assert (bytes_in(cache_folder()), '"left_bytes": 0' in capsys.readouterr().out) == (0, True)


def test_an_image_comes_back_after_the_cache_is_deleted_unless_its_file_has_changed(tmp_path):
    first = read(tmp_path / "a", shards=2)[-1]
    shutil.rmtree(cache_folder())
    unpacked.restore(first)
    assert first.read_bytes() == b"a" * IMAGE
    assert read(tmp_path / "a", shards=2, fill=b"b")[-1].read_bytes() == b"b" * IMAGE
    shutil.rmtree(cache_folder())
    unpacked.restore(first)
    assert not first.exists()
