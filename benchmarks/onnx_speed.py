"""The ONNX exports of a run beside its `classify.py` in fp32, on the run's test images.

    python benchmarks/onnx_speed.py RUN FOLDER [--threads N]

Exports what FOLDER lacks. The three scripts take turns on 8 images at a time, so that a busy machine
slows them alike, and each reads the files itself. The start of a script is timed as a command with one image.
"""

import argparse
import os
import runpy
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

os.environ["CUDA_VISIBLE_DEVICES"] = ""

import numpy as np
import torch

from ipo_tui.export.source import ExportOptions
from ipo_tui.export.writers import export_run
from ipo_tui.run.folder import RunFolder

_TURN = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    run, folder = RunFolder.named(args.run), args.folder
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "torch").exists():
        export_run(run, folder / "torch", "classifier")
    scripts = {"classify.py": folder / "torch/classify.py"}
    torch.set_num_threads(args.threads)
    baseline = runpy.run_path(str(scripts["classify.py"]))
    if baseline["DTYPE"] != torch.float32:
        sys.exit("The baseline is fp32; give a run that was made with --precision fp32.")
    labellers = {"classify.py": partial(baseline["classify_all"], baseline["load_encoder"]())}
    for precision in ("fp32", "int8"):
        if not (file := folder / f"{precision}.onnx").exists():
            export_run(run, file, options=ExportOptions(precision=precision))
        scripts[file.name] = folder / f"{precision}_onnx.py"
        labellers[file.name] = runpy.run_path(str(scripts[file.name]))["Classifier"](
            threads=args.threads
        ).classify

    selection = run.state().selection
    paths = [Path(selection.root, each.path) for each in selection.test]
    truth = np.array([selection.classes[each.label].label for each in selection.test])
    rows: dict[str, list[dict]] = {name: [] for name in labellers}
    seconds = {name: np.zeros(2) for name in labellers}
    for start in range(0, len(paths), _TURN):
        for name, label in labellers.items():
            before = time.process_time(), time.perf_counter()
            rows[name] += label(paths[start : start + _TURN])
            seconds[name] += np.subtract((time.process_time(), time.perf_counter()), before)

    print(f"{len(paths)} images, threads: {args.threads}")
    print(
        "script       images/CPU s  images/s  start s  accuracy  same label  same known  probability off by"
    )
    for name, own in rows.items():
        started = time.perf_counter()
        subprocess.run([sys.executable, scripts[name], paths[0]], check=True, capture_output=True)
        start_up = time.perf_counter() - started
        ours, theirs = (
            {key: np.array([row[key] for row in each]) for key in ("label", "known", "probability")}
            for each in (own, rows["classify.py"])
        )
        accuracy = 100 * (ours["label"] == truth).mean()
        by_cpu, by_wall = len(paths) / seconds[name]
        label, known = ((ours[key] == theirs[key]).sum() for key in ("label", "known"))
        print(
            f"{name:11}  {by_cpu:12.2f}  {by_wall:8.2f}  {start_up:7.1f}  {accuracy:8.1f}  "
            f"{label:10}  {known:10}  at most {abs(ours['probability'] - theirs['probability']).max():.1g}"
        )


if __name__ == "__main__":
    main()
