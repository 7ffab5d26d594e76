import os

import pytest

from ipo_tui.data import limits
from ipo_tui.data.files import find_images, walk
from ipo_tui.errors import UserError
from tests.data.trees import tree


def test_files_come_as_given_and_folders_in_natural_order_without_junk(tmp_path):
    tree(tmp_path, "z.png", "d/10.JPG", "d/2.webp", "d/e/1.png", "d/._2.png", "d/__MACOSX/3.png")
    (tmp_path / "d/notes.txt").write_text("x")
    (tmp_path / "scan").write_text("x")
    found = find_images([tmp_path / "z.png", tmp_path / "d", tmp_path / "scan", tmp_path / "z.png"])
    assert found == [tmp_path / name for name in ("z.png", "d/2.webp", "d/10.JPG", "d/e/1.png", "scan")]


def test_a_missing_path_and_a_folder_without_images_are_refused(tmp_path):
    with pytest.raises(UserError, match="gone does not exist"):
        find_images([tmp_path / "gone"])
    with pytest.raises(UserError, match="No images are in"):
        find_images([tmp_path])


def test_links_are_followed_unless_they_are_broken_or_lead_back_up(tmp_path):
    tree(tmp_path, "elsewhere/1.png", "data/a/2.png")
    for name, target in {"b": "../elsewhere", "a/up": "..", "a/out": "../..", "x.png": "x.png"}.items():
        (tmp_path / "data" / name).symlink_to(target)
    listing = walk(tmp_path / "data")
    assert sorted(listing.images) == ["a/2.png", "b/1.png"]
    assert {item.path: item.reason for item in listing.skipped} == {
        "a/up": "a link to a folder above it",
        "a/out": "a link to a folder above it",
        "x.png": "a broken link",
    }


def test_a_name_that_cannot_be_stored_is_listed_as_skipped(tmp_path):
    try:
        (tmp_path / os.fsdecode(b"caf\xe9.jpg")).touch()
    except OSError:
        pytest.skip("this file system takes UTF-8 names only")
    assert [(item.path, item.reason) for item in walk(tmp_path).skipped] == [
        ("caf?.jpg", "its name is not UTF-8")
    ]


def test_listing_reports_progress_and_stops_at_the_limit(tmp_path, monkeypatch):
    for index in range(2100):
        (tmp_path / f"{index}.jpg").touch()
    calls = []
    walk(tmp_path, lambda doing, done=0, total=0: calls.append(done))
    assert calls == [0, 1000, 2000]
    monkeypatch.setattr(limits, "MAX_IMAGES", 2000)
    with pytest.raises(UserError, match="over the limit of 2,000 files"):
        walk(tmp_path)
