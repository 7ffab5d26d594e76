"""The detached worker: `python -m ipo_tui.worker RUN_FOLDER [IDLE_SECONDS]`."""

import faulthandler
import os
import sys
from pathlib import Path

from ipo_tui.run.folder import RunFolder
from ipo_tui.worker.server import explain, serve_until_idle

if __name__ == "__main__":
    faulthandler.enable()
    status = 0
    try:
        serve_until_idle(RunFolder(Path(sys.argv[1])), *map(float, sys.argv[2:]))
    except Exception as error:
        print(f"worker {os.getpid()} stopped: {explain(error)}", file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # a lane may still be inside a library call, which interpreter shutdown would abort
