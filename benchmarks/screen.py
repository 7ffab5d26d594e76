"""Times the command line and the screen on a real pseudo-terminal: from a key to the end of its repaint.

The runs are synthetic: a small one as the baseline, and one with 10,000 prompts in memory.
"""

import argparse
import fcntl
import json
import os
import pty
import random
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from dataclasses import replace

from ipo_tui.prompts.protocols import Reply, silent
from ipo_tui.prompts.scores import ModelFacts, Score
from ipo_tui.prompts.sets import SEED, PromptSet
from ipo_tui.run import records as e
from ipo_tui.run.catalogue import add_run
from ipo_tui.run.creation import demo_settings, select_for

COMMAND = [sys.executable, "-m", "ipo_tui"]
REPEATS = 11
QUIET = 0.4  # seconds without output that end a repaint
LIVE_KEYS = {"cursor": ["j"], "page": ["\x1b[6~"], "sort": ["s"]}
REPLAY_KEYS = {"step back": ["\x1b[D"], "start and end": ["<", ">"], "improvement": ["N", ">"]}


def synthetic_run(prompts: int) -> str:
    rng, settings = random.Random(0), replace(demo_settings(), llm="none")

    def proposed(prompt_set: PromptSet, origin: str, reply: int | None) -> e.Event:
        accuracy = rng.gauss(60, 5)
        score = Score(accuracy, rng.uniform(1, 2), accuracy, 80)
        return e.Proposed(
            prompt_set, origin, e.PromptStatus.ACCEPTED, None, (), None, prompt_set.text, "c", score, reply
        )

    events: list[tuple[int, e.Event]] = [
        (0, e.Created(settings, select_for(settings, None, silent))),
        (0, e.ContextChanged("c", ModelFacts("w", "fp32", "p"), (), "cpu")),
        (0, proposed(SEED, e.SEED_ORIGIN, None)),
    ]
    for step in range(1, prompts // 5 + 1):
        texts = [f"view {step}{letter} of <CLASS>" for letter in "abcde"]
        made = [proposed(PromptSet.of(text), e.LLM_ORIGIN, 0) for text in texts]
        asked = e.Asked(f"60.0 1.50 a prompt of step {step}\n" * 25, "none", 5, ())
        events += [
            (step, each) for each in (asked, e.Replied(Reply(0, "\n".join(texts))), *made, e.StepEnded())
        ]
    records = [e.Record(seq, seq, step, event) for seq, (step, event) in enumerate(events, 1)]
    return add_run(f"run-{prompts}", records).name


class Terminal:
    def __init__(self, arguments: list[str], first_text: str) -> None:
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 48, 160, 0, 0))
        began, seen = time.perf_counter(), b""
        self.process = subprocess.Popen([*COMMAND, *arguments], stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        while first_text.encode() not in seen:
            seen += os.read(self.master, 1 << 16)
        self.first_frame = time.perf_counter() - began

    def press(self, key: str) -> float:
        """Seconds until the last byte of the repaint."""
        began = last = time.perf_counter()
        os.write(self.master, key.encode())
        while select.select([self.master], [], [], QUIET if last > began else 5)[0]:
            os.read(self.master, 1 << 16)
            last = time.perf_counter()
        if last == began:
            raise SystemExit(f"{key!r} repainted nothing.")
        return last - began

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)


def starts() -> dict[str, list[float]]:
    times: dict[str, list[float]] = {"python -c pass": [], "ipo-tui --help": [], "home, first frame": []}
    for _ in range(5):
        for name, command in zip(times, ([sys.executable, "-c", "pass"], [*COMMAND, "--help"]), strict=False):
            began = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True)
            times[name].append(time.perf_counter() - began)
        terminal = Terminal([], "frozen model")
        times["home, first frame"].append(terminal.first_frame)
        terminal.close()
    return times


def repaints(prompts: int) -> dict[str, list[float]]:
    name, times = synthetic_run(prompts), {}
    for command, first, cases in (("resume", "3", LIVE_KEYS), ("replay", ">", REPLAY_KEYS)):
        terminal = Terminal([command, name], "Memory")
        times[f"{prompts} prompts, {command}: first frame"] = [terminal.first_frame]
        terminal.press(first)
        for case, keys in cases.items():
            repeats = 3 if case == "page" else REPEATS
            presses = [terminal.press(keys[index % len(keys)]) for index in range(repeats)]
            times[f"{prompts} prompts, {command}: {case}"] = presses
        terminal.close()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"IPO_TUI_HOME": home, "TERM": "xterm-256color"}
        times = starts() | repaints(100) | repaints(10_000)
    cases = [
        {
            "case": name,
            "median_ms": round(1000 * statistics.median(each)),
            "worst_ms": round(1000 * max(each)),
        }
        for name, each in times.items()
    ]
    if options.json:
        print(json.dumps({"cases": cases}, indent=1))
        return
    print("median  worst  (ms)")
    for case in cases:
        print(f"{case['median_ms']:6} {case['worst_ms']:6}  {case['case']}")


if __name__ == "__main__":
    main()
