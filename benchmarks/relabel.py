"""Times a relabel on a real pseudo-terminal: from its key until the new estimate is drawn.

It works on a fork of a run, with that run's model. The baseline is a key that only moves the cursor.
"""

import argparse
import os
import select
import statistics
import time
from contextlib import closing

from screen import Terminal

from ipo_tui.operations.search import Quit
from ipo_tui.run.catalogue import fork_run
from ipo_tui.run.folder import RunFolder
from ipo_tui.worker.upkeep import delete_runs

REPEATS = 11


def until_estimated(terminal: Terminal, key: str) -> float:
    began, seen = time.perf_counter(), b""
    os.write(terminal.master, key.encode())
    while b"Estimate " not in seen.partition(b"Refitting")[2]:
        if not select.select([terminal.master], [], [], 120)[0]:
            raise SystemExit("No new estimate was drawn.")
        seen += os.read(terminal.master, 1 << 16)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="one with at least 12 training images in its first class")
    name = parser.parse_args().run
    os.environ |= {"TERM": "xterm-256color", "IPO_TUI_PICTURES": "blocks"}
    fork = fork_run(name, RunFolder.named(name).records())
    terminal = Terminal(["resume", fork.name], "Memory")
    times: dict[str, list[float]] = {"cursor": [], "relabel": []}
    try:
        terminal.press("V")
        until_estimated(terminal, "x")  # waits for the model to load
        for _ in range(REPEATS):
            times["cursor"].append(terminal.press("l"))
            times["relabel"].append(until_estimated(terminal, "3"))
    finally:
        terminal.close()
        with closing(fork.open()) as database:
            database.send(Quit())
        delete_runs(fork)
    print(f"median  worst  (ms), at a load of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for case, each in times.items():
        print(f"{1000 * statistics.median(each):6.0f} {1000 * max(each):6.0f}  {case}")


if __name__ == "__main__":
    main()
