"""The exported scripts stand alone, and list the files that `predict` lists."""

import ast
import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from ipo_tui.data.files import find_images
from ipo_tui.export.script import script_text

FOLDERS = "a", "B 10", "b 9", "@eaDir", "$RECYCLE.BIN", "__MACOSX", ".git", "#recycle", "shot.jpg", "é"
FILES = "2.jpg", "10.JPG", "._2.jpg", "x.hif", "y.apng", "z.j2k", "n.txt", "Thumbs.db", "c.pnm", "\udcff.png"


@pytest.fixture(scope="module")
def script():
    names = {"__name__": "exported", "__file__": "exported.py"}
    exec(script_text("onnx_classify"), names)
    return names


@pytest.mark.parametrize("seed", range(10))
def test_a_script_lists_the_files_that_predict_lists(tmp_path, script, seed):
    draw, folders = random.Random(seed), [tmp_path / "inbox", tmp_path / "elsewhere"]
    for _ in range(20):
        folders.append(draw.choice(folders) / draw.choice(FOLDERS))
    for folder in folders:
        folder.mkdir(exist_ok=True)
        for name in ("1.png", *draw.sample(FILES, 4)):
            if name.isprintable() or sys.platform == "linux":  # other systems refuse such a name
                (folder / name).touch()
    for number, target in enumerate([*draw.sample(folders, 3), tmp_path, tmp_path / "gone"]):
        (draw.choice(folders) / f"link {number}.png").symlink_to(target)
    given = [folders[0] / "1.png", folders[0], draw.choice(folders)]
    assert list(script["image_files"](given)) == find_images(given)


def test_a_named_pipe_is_an_error_and_no_wait(tmp_path, script):
    os.mkfifo(tmp_path / "a.jpg")
    [[read]] = script["batches"]([tmp_path], {}, 1)
    assert read.error == "not a regular file"


@pytest.mark.parametrize("name", ["onnx_classify", "onnx_segment", "torch_classify"])
def test_a_script_defines_each_name_that_it_uses_once(name):
    text = script_text(name)
    body = ast.parse(text).body
    names = [each.name for each in body if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    targets = (target for each in body if isinstance(each, ast.Assign) for target in each.targets)
    names += (
        x.id
        for each in targets
        if not isinstance(each, ast.Attribute)
        for x in ast.walk(each)
        if isinstance(x, ast.Name)
    )
    assert [name for name, count in Counter(names).items() if count > 1] == []
    assert "from ipo_tui" not in text
    check = sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select", "F821", "-"
    subprocess.run(check, input=text, text=True, check=True)
