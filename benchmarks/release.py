"""This checkout and an earlier commit, each as the environment of a child process."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BASELINE_HELP = "the commit to compare with; default: the first release"
FIRST_RELEASE = "f253307"


def versions(commit, scratch):
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit, "ipo_tui"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(scratch / "baseline", filter="data")
    paths = {commit: scratch / "baseline", "this checkout": ROOT}
    return {name: os.environ | {"PYTHONPATH": str(path)} for name, path in paths.items()}
