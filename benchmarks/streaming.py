"""The peak memory of `ipo-tui predict` on 2,000 and 20,000 distinct images, with a tiny model.

The baseline is `Run.predict`, which keeps every result. Run it from the repository's root.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

COMMAND = [sys.executable, "-m", "ipo_tui"]
KEEPING = "import sys; from ipo_tui import api; api.Run('r').predict(sys.argv[1:], explain=True)"


def peak(arguments, cache):
    began, environment = time.monotonic(), os.environ | {"IPO_TUI_CACHE": str(cache)}
    process = subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{megabytes:.0f} MB in {time.monotonic() - began:.0f} s"


def main(root):
    os.environ["IPO_TUI_HOME"] = str(root / "home")
    # In a process of its own: a child's peak is never below the size of its parent.
    making = (
        "import sys, pathlib; from tests.vision.tiny import tiny_transformers as make;"
        "from ipo_tui import api; model = make(pathlib.Path(sys.argv[1]), 'clip');"
        "api.create('data/fashion-mnist', 'r', model=model, llm=None, device='cpu').inject('a <CLASS>')"
    )
    (root / "model").mkdir()
    subprocess.run([sys.executable, "-c", making, root / "model"], check=True)
    random = np.random.default_rng(0)
    folders = [root / "images" / str(number) for number in range(10)]
    for folder in folders:
        folder.mkdir(parents=True)
        for number in range(2000):
            Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(folder / f"{number}.png")
    for count in (1, 10):
        cache, flags = (
            root / f"cache-{count}",
            ["--json", "--explain", "--sort-into", root / f"sorted-{count}"],
        )
        streamed = peak([*COMMAND, "predict", "r", *folders[:count], *flags], cache)
        kept = peak([sys.executable, "-c", KEEPING, *folders[:count]], root / f"other-cache-{count}")
        print(f"{2000 * count:,} images: predict {streamed}; Run.predict {kept}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        main(Path(made))
