"""What a relabel costs from Python as they add up: 240 images with descriptions, and a tiny model."""

import argparse
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from ipo_tui import api
from ipo_tui.run.folder import RunFolder

sys.path.append(str(Path(__file__).parents[1]))
from tests.data.colours import swatch
from tests.vision.tiny import tiny_transformers

COLOURS, IMAGES, WINDOW = ("blue", "green", "red", "yellow"), 80, 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=200)
    edits, draws = parser.parse_args().edits, random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        root, os.environ["IPO_TUI_HOME"] = Path(folder), f"{folder}/home"
        for name in COLOURS:
            for number in range(IMAGES):
                swatch(root / "data" / name / f"{name}{number}.png", name)
        rows = [f"{name},{name[0]}{number} tint" for name in COLOURS for number in range(10)]
        (root / "classes.csv").write_text("\n".join(["label,description", *rows]))
        (root / "model").mkdir()
        model = tiny_transformers(root / "model", "clip")
        run = api.create(root / "data", "r", model=model, llm="none", classes=root / "classes.csv")
        run.search()
        seconds, train = [], RunFolder.named("r").state().selection.train
        for done, sample in enumerate(draws.sample(train, edits), 1):
            start = time.process_time()
            run.label(sample.path, COLOURS[sample.label - 1])
            seconds.append(time.process_time() - start)
            if done % WINDOW == 0:
                size = RunFolder.named("r").database.stat().st_size
                each = median(seconds[-WINDOW:])
                print(f"{done} relabels | {each:.3f} s of CPU each | {size / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
