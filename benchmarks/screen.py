"""Times the command line and the screen on a real pseudo-terminal: from a key to the end of its repaint.

The runs are synthetic: a small one as the baseline, one with 10,000 prompts in memory, and one with 1,000
classes. Beside the time on the clock stands the app's own CPU time, which a busy machine changes less.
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
from pathlib import Path
from typing import NamedTuple

from ipo_tui.prompts.protocols import Reply, silent
from ipo_tui.prompts.scores import Estimate, Estimated, ModelFacts, Outcome, Score
from ipo_tui.prompts.sets import SEED, Centring, ClassName, PromptSet, Sentence
from ipo_tui.run import records as e
from ipo_tui.run.catalogue import add_run
from ipo_tui.run.creation import demo_settings, select_for

COMMAND = [sys.executable, "-m", "ipo_tui"]
REPEATS = 11
QUIET = 0.4  # seconds without output that end a repaint
DOWN, PAGE = "j", "\x1b[6~"
# For each command: a case's name, the keys that lead to it, and the keys that are timed in turn.
PROMPT_CASES = {
    "resume": [("cursor", "1", [DOWN]), ("page", "", [PAGE, "g"])],
    "replay": [("step back", ":last\r", ["b"])],
}
CLASS_CASES = {
    "resume": [("cursor in Classes", "2", [DOWN]), ("cursor in the matrix", "4j\r", [DOWN, "k"])],
    "replay": [("cursor in Review", ":last\r3", [DOWN])],
}


class Timing(NamedTuple):
    """Seconds from a key."""

    cursor: float  # to the first frame, which has the cursor and all text
    whole: float  # to the last byte, with any pictures
    cpu: float  # that the app spent until the first frame
    whole_cpu: float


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


def many_classes(count: int) -> str:
    """Each class has five sentences and four images, which are the sample's files under other paths."""
    rng, settings = random.Random(0), replace(demo_settings(), llm="none", novel="none")
    few = select_for(settings, None, silent)
    classes = tuple(ClassName(f"kind-{index}", f"kind {index}") for index in range(count))
    train = []
    for row in range(4 * count):
        turn, place = divmod(row, len(few.train))
        train.append(replace(few.train[place], path="./" * turn + few.train[place].path, label=row // 4))
    sentences = [
        Sentence(x.label, f"mark {n} of {x.name}", rng.random(), "llm") for x in classes for n in range(5)
    ]
    words = SEED.with_sentences(sentences)
    guesses = (each.label if rng.random() < 0.7 else rng.randrange(count) for each in train)
    outcomes = tuple(
        Outcome(x.path, x.label, guess, rng.random()) for x, guess in zip(train, guesses, strict=True)
    )
    words = replace(words, centring=Centring(1.0, tuple((each.label, 0.0) for each in classes)))
    events: list[e.Event] = [
        e.Created(settings, replace(few, classes=classes, train=tuple(train), test=(), found=())),
        e.ContextChanged("c", ModelFacts("w", "fp32", "p"), (), "cpu"),
        e.Proposed(
            words,
            "sentences",
            e.PromptStatus.ACCEPTED,
            None,
            (),
            None,
            "f",
            "c",
            Score(70, 1, 70, len(train)),
        ),
        Estimated("c", words.key, Estimate(70, 68, 72, "cross-validation", len(train)), 1, outcomes),
    ]
    return add_run(
        f"classes-{count}", [e.Record(seq, seq, 0, each) for seq, each in enumerate(events, 1)]
    ).name


class Terminal:
    def __init__(self, arguments: list[str], first_text: str) -> None:
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 45, 160, 0, 0))
        began, seen = time.perf_counter(), b""
        self.process = subprocess.Popen([*COMMAND, *arguments], stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        while first_text.encode() not in seen:
            seen += os.read(self.master, 1 << 16)
        took, cpu = time.perf_counter() - began, self._cpu()
        self.first_frame = Timing(took, took, cpu, cpu)

    def _cpu(self) -> float:
        """Seconds, of all the app's threads."""
        files = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(each.read_text().split()[0]) for each in files) / 1e9

    def settle(self, keys: str) -> None:
        os.write(self.master, keys.encode())
        while select.select([self.master], [], [], 5 * QUIET)[0]:
            os.read(self.master, 1 << 16)

    def press(self, key: str) -> Timing:
        cpu, began, marks = self._cpu(), time.perf_counter(), []
        os.write(self.master, key.encode())
        while select.select([self.master], [], [], QUIET if marks else 5)[0]:
            os.read(self.master, 1 << 16)
            marks.append((time.perf_counter() - began, self._cpu() - cpu))
        if not marks:
            raise SystemExit(f"{key!r} repainted nothing.")
        return Timing(marks[0][0], marks[-1][0], marks[0][1], marks[-1][1])

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)


def starts() -> dict[str, list[Timing]]:
    times = []
    for _ in range(3):
        times.append((terminal := Terminal([], "image classifier")).first_frame)
        terminal.close()
    return {"home: first frame": times}


def repaints(
    title: str, name: str, commands: dict[str, list[tuple[str, str, list[str]]]]
) -> dict[str, list[Timing]]:
    times = {}
    for command, cases in commands.items():
        terminal = Terminal([command, name], "Results")
        times[f"{title}, {command}: first frame"] = [terminal.first_frame]
        for case, lead, keys in cases:
            terminal.settle(lead)
            times[f"{title}, {command}: {case}"] = [
                terminal.press(keys[x % len(keys)]) for x in range(REPEATS)
            ]
        terminal.close()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"IPO_TUI_HOME": home, "TERM": "xterm-256color"}
        times = starts()
        for prompts in (100, 10_000):
            times |= repaints(f"{prompts} prompts", synthetic_run(prompts), PROMPT_CASES)
        times |= repaints("1000 classes", many_classes(1000), CLASS_CASES)
    cases = [
        {
            f"{field}_ms": round(1000 * statistics.median(x))
            for field, x in zip(Timing._fields, zip(*each, strict=True), strict=True)
        }
        | {"worst_cursor_ms": round(1000 * max(each).cursor), "case": name}
        for name, each in times.items()
    ]
    if options.json:
        print(json.dumps({"cases": cases}, indent=1))
        return
    print("cursor  whole    CPU  whole  worst  (medians in ms, and the cursor's worst)")
    for case in cases:
        print("{:6} {:6} {:6} {:6} {:6}  {}".format(*case.values()))


if __name__ == "__main__":
    main()
