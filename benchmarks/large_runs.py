"""`eval --run`, `runs` and the idle home screen at 1,000 classes × 20 images, beside an earlier commit."""

import argparse
import json
import os
import pty
import select
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import open_clip
import torch
from PIL import Image
from release import BASELINE_HELP, FIRST_RELEASE, versions
from safetensors.torch import save_file

CLASSES, IMAGES, RUNS, IDLE_SECONDS = 1000, 20, 200, 30
IPO = sys.executable, "-P", "-m", "ipo_tui"


def make_inputs(scratch):
    """A tiny random CLIP, and classes that are each a pattern under noise."""
    config = {
        "embed_dim": 32,
        "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 16, "layers": 1},
        "text_cfg": {"context_length": 77, "width": 32, "heads": 2, "layers": 2},
    }
    torch.manual_seed(0)
    (scratch / "model").mkdir()
    save_file(open_clip.CLIP(**config).state_dict(), scratch / "model/open_clip_model.safetensors")
    (scratch / "model/open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    generator = np.random.default_rng(0)
    for label in range(CLASSES):
        pattern = np.tile(generator.normal(128, 40, (8, 8, 3)), (4, 4, 1))
        for number in range(IMAGES):
            folder = scratch / "data" / ("train" if number < 16 else "test") / f"kind {label}"
            folder.mkdir(parents=True, exist_ok=True)
            pixels = pattern + generator.normal(0, 100, pattern.shape)
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")


def timed(environment, *arguments):
    start = time.perf_counter()
    done = subprocess.run([*IPO, *map(str, arguments), "--json"], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start, json.loads(done.stdout)


def idle_home(environment):
    """The share of a core, and the peak memory in MB, after five seconds to start."""
    terminal, child = pty.openpty()
    size = {"COLUMNS": "120", "LINES": "40", "TERM": "xterm-256color"}
    with subprocess.Popen(IPO, env=environment | size, stdin=child, stdout=child, stderr=child) as screen:

        def cpu_after(seconds):
            end = time.monotonic() + seconds
            while (left := end - time.monotonic()) > 0:
                if select.select([terminal], [], [], left)[0]:
                    os.read(terminal, 2**16)
            ticks = Path(f"/proc/{screen.pid}/stat").read_text().split()[13:15]
            return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

        before = cpu_after(5)
        used = cpu_after(IDLE_SECONDS) - before
        peak = Path(f"/proc/{screen.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        screen.kill()
    return 100 * used / IDLE_SECONDS, int(peak) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", default=FIRST_RELEASE, help=BASELINE_HELP)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        make_inputs(scratch)
        for name, environment in versions(options.baseline, scratch).items():
            home = scratch / name
            environment |= {"IPO_TUI_HOME": str(home), "IPO_TUI_CACHE": str(scratch / "cache")}
            model = f"open_clip:local-dir:{scratch / 'model'}"
            timed(environment, "run", scratch / "data", "--name", "r", "--model", model, "--llm", "none")
            timed(environment, "occlude", "--run", "r", "--split", "test")  # embeds the test images
            seconds, found = timed(environment, "eval", "--run", "r")
            print(f"{name}: eval --run {seconds:.1f} s, linear head {found['linear_head']:.2f}", flush=True)
            for number in range(1, RUNS):
                shutil.copytree(home / "runs/r", home / f"runs/r{number}")
            seconds, rows = timed(environment, "runs")
            print(f"{name}: runs {seconds:.2f} s for {len(rows)}", flush=True)
            print(
                "{}: home screen {:.1f}% of a core, {:.0f} MB".format(name, *idle_home(environment)),
                flush=True,
            )


if __name__ == "__main__":
    main()
