"""Reading on every core, and the check that decodes no pixel."""

import io
import os
import random
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFile

from ipo_tui.data import parallel
from ipo_tui.data.images import UnreadableImage, check_image, file_digest, load_image
from ipo_tui.errors import UserError
from ipo_tui.vision.embedder import load_embedder
from tests.vision.tiny import blotches

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))
FORMS = [("JPEG", {}), ("JPEG", {"progressive": True}), ("JPEG", {"restart_marker_blocks": 2}), ("PNG", {})]


@pytest.fixture
def processes(monkeypatch):
    """Few files are then read as many are. Gives the processes that were started."""
    started, start = [], parallel._start
    monkeypatch.setattr(parallel, "_FILES_A_PROCESS", 2)
    monkeypatch.setattr(parallel, "_CHUNK", 2)
    monkeypatch.setattr(parallel, "cores", lambda: 3)
    monkeypatch.setattr(parallel, "_start", lambda: started.append(start()) or started[-1])
    return started


def test_processes_give_results_and_errors_in_order_and_then_end(processes, tmp_path):
    paths = [tmp_path / str(number) for number in range(21)]
    for path in paths[1:]:
        path.write_text(path.name)
    missing, *digests = parallel.read_each(file_digest, paths)
    assert (type(missing), missing.reason) == (UnreadableImage, "no such file or directory")
    assert digests == list(map(file_digest, paths[1:]))
    assert [each.returncode for each in processes] == [-signal.SIGKILL] * 3


def test_a_reader_that_is_killed_is_named_and_one_whose_parent_is_gone_ends(processes):
    with pytest.raises(UserError, match="was killed"):
        list(parallel.read_each(os._exit, [1] * 8))
    with parallel._start() as orphan:
        pass  # closes its pipes
    assert orphan.returncode == 0


def test_processes_embed_as_threads_do(tiny_clip, tmp_path, monkeypatch, request):
    samples = blotches(tmp_path, [0] * 9)
    expected = load_embedder(tiny_clip, "cpu", "fp32", "auto").images(tmp_path, samples)
    started = request.getfixturevalue("processes")
    monkeypatch.setenv("IPO_TUI_CACHE", str(tmp_path / "another"))
    assert load_embedder(tiny_clip, "cpu", "fp32", "auto").images(tmp_path, samples).equal(expected)
    assert len(started) == 3


def readable(read, path):
    try:
        read(path)
    except UnreadableImage:
        return False
    return True


@pytest.mark.parametrize(("form", "options"), FORMS)
def test_the_check_refuses_exactly_the_damaged_files_that_decoding_refuses(tmp_path, form, options):
    NOISE.save(file := io.BytesIO(), form, **options)
    whole, chance, path, verdicts = file.getvalue(), random.Random(0), tmp_path / "a", []
    for _ in range(150):
        at, size = chance.randrange(len(whole)), chance.choice((1, 4, 300))
        cut, overwritten = whole[:at], whole[:at] + chance.randbytes(size) + whole[at + size :]
        for content in (cut, overwritten):
            path.write_bytes(content)
            verdicts.append(readable(load_image, path))
            assert readable(check_image, path) == verdicts[-1], (at, size)
    assert 0 < sum(verdicts) < len(verdicts) or form == "PNG"


@pytest.mark.parametrize(("form", "options"), FORMS)
def test_the_check_gives_the_decoder_no_pixel_data(tmp_path, monkeypatch, form, options):
    NOISE.resize((640, 480)).save(path := tmp_path / "a", form, **options)
    path.write_bytes(path.read_bytes() + b"a phone's trailer")
    sources, load = [], ImageFile.ImageFile.load
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: sources.append(image.fp) or load(image))
    check_image(Path(path))
    assert all(isinstance(each, io.BytesIO) and len(each.getvalue()) < 1000 for each in filter(None, sources))
