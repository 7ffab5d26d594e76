"""What commands print: results to standard output, progress to standard error."""

import re
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from ipo_tui.api import Run
from ipo_tui.prompts.figures import progress_text
from ipo_tui.prompts.text import one_line, plain
from ipo_tui.run.summary import json_text


def print_json(value: object) -> None:
    sys.stdout.write(json_text(value))


def size_text(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 10**9 else f"{count / 1e6:.1f} MB"


def say(text: str = "") -> None:
    print(plain(text))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: int = 0) -> None:
    """The first `numeric` columns stand to the right. The last one is never cut or wrapped."""
    lines = [list(header), *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.rjust(widths[i]) if i < numeric else cell.ljust(widths[i]) for i, cell in enumerate(line)
        )
        print("  ".join(cells).rstrip())


class Reporter:
    """A `Progress` that rewrites one line on a terminal, and writes seldom to a log."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._shown: dict[str, float] = {}

    def __call__(self, doing: str, done: int = 0, total: int = 0, /) -> None:
        now, task = time.monotonic(), re.sub(r"\d+", "", doing)  # a countdown is one task
        if task in self._shown and now - self._shown[task] < (0.1 if self._live else 15):
            return
        self._shown[task] = now
        line = progress_text(one_line(doing), done, total)
        print(f"\r{line[:79]}\x1b[K\r" if self._live else f"{line}\n", end="", file=sys.stderr, flush=True)

    def note(self, *lines: str) -> None:
        self.clear()
        for line in lines:
            print(plain(line), file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> "Reporter":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()


def stream_json(rows: Iterable[object]) -> None:
    """One array, which is closed even when the rows stop early. Without a row, it prints nothing."""
    opening = "[\n"
    try:
        for row in rows:
            sys.stdout.write(opening + json_text([row]).removeprefix("[\n").removesuffix("\n]\n"))
            opening = ",\n"
    finally:
        if opening != "[\n":
            sys.stdout.write("\n]\n")


@contextmanager
def opened(args: Namespace) -> Iterator[Run]:
    """The run that a command names. Its progress and warnings go to standard error."""
    with Reporter() as reporter:
        yield Run(args.run, progress=reporter, note=reporter.note)
