"""The chart of the search: each candidate in the order that it came, and the best so far as a line."""

import math
from collections.abc import Sequence
from itertools import count, groupby
from typing import NamedTuple

from rich.text import Text

from ipo_tui.run.records import REFIT_ORIGIN, PromptStatus
from ipo_tui.run.state import RunState
from ipo_tui.ui import look

Cell = tuple[str, str]  # a sign and its style

# Of two candidates in one cell, the later kind shows.
_DROPPED, _KEPT, _WAITING = ("×", look.BAD), ("•", look.ACCENT), ("?", look.KEY)
_SELECTED, _BLANK = ("◆", "bold #ffffff"), (" ", "")
_MARKS = {PromptStatus.ACCEPTED: _KEPT, PromptStatus.PENDING: _WAITING}
_AXIS = 5  # columns


class Point(NamedTuple):
    id: int
    step: int
    value: float
    mark: Cell


class Chart:
    """Of the run's metric on the training images, or of the loss."""

    def __init__(self, state: RunState, loss: bool = False) -> None:
        metric, self._loss, self._stepped = state.created.settings.metric, loss, bool(state.steps)
        scored = ((state.candidates[id_], score) for id_, score in sorted(state.current_scores.items()))
        self._points = [
            Point(
                x.id,
                x.step,
                y.loss if loss else y.objective(metric),
                _MARKS.get(state.status_of(x), _DROPPED),
            )
            for x, y in scored
            if y.images and (x.origin != REFIT_ORIGIN or x is state.best)
        ]
        self._size = 0, 0
        self._grid: list[list[Cell]] = []
        self._cells: dict[int, tuple[int, int]] = {}
        self._labels: list[str] = []
        self._foot: list[Text] = []

    def lines(self, width: int, height: int, selected: int | None) -> list[Text]:
        """The plot, its axis and its legend. `selected` is a candidate's id."""
        if not self._points or height < 4 or width < 20:
            return [Text("" if self._points else "No score yet.", look.DIM)]
        if (width, height) != self._size:
            self._size = width, height
            self._plot(width - _AXIS - 1, height - 2)
        lines, spot = [], self._cells.get(selected or 0)
        for y, (label, row) in enumerate(zip(self._labels, self._grid, strict=True)):
            if spot and spot[1] == y:
                row = [*row[: spot[0]], _SELECTED, *row[spot[0] + 1 :]]
            runs = (("".join(x for x, _ in run), style) for style, run in groupby(row, lambda cell: cell[1]))
            lines.append(Text.assemble((f"{label:>4}", look.DIM), ("┤" if label else "│", look.FAINT), *runs))
        return lines + self._foot

    def _plot(self, columns: int, rows: int) -> None:
        points, last = self._points, max(len(self._points) - 1, 1)
        values = sorted((each.value for each in points), reverse=self._loss)
        worst = values[len(values) // 20]  # a few outliers would flatten the rest, so they go on the edge
        top, unit = _scale(min(worst, values[-1]), max(worst, values[-1]), rows, 0.01 if self._loss else 0.5)
        every = 1 if rows <= 6 else 2
        self._labels = [
            f"{top - y * unit:.{2 if self._loss else 1}f}".removesuffix(".0")[:4]
            if round(top / unit - y) % every == 0 and top - y * unit > -unit / 2
            else ""
            for y in range(rows)
        ]
        self._cells = {
            each.id: (place * (columns - 1) // last, max(0, min(round((top - each.value) / unit), rows - 1)))
            for place, each in enumerate(points)
        }
        self._grid = [[_BLANK] * columns for _ in range(rows)]
        self._draw_best(columns)
        for mark in (_DROPPED, _KEPT, _WAITING):
            for x, y in {self._cells[each.id] for each in points if each.mark is mark}:
                self._grid[y][x] = mark
        named = {"best": ("─", look.GOOD), "kept": _KEPT, "waits": _WAITING, "dropped": _DROPPED}
        named |= {"selected": _SELECTED} if columns > 44 else {}
        legend = Text("  ").join(Text.assemble(mark, (f" {name}", look.DIM)) for name, mark in named.items())
        ticks = [
            (x.step if self._stepped else place, self._cells[x.id][0]) for place, x in enumerate(points, 1)
        ]
        indent = " " * min(_AXIS, max(columns + _AXIS - legend.cell_len, 0))
        self._foot = [
            _axis("step" if self._stepped else "no.", ticks, columns),
            Text.assemble(indent, legend),
        ]

    def _draw_best(self, columns: int) -> None:
        better, levels = max if self._loss else min, dict[int, int]()
        for x, y in (self._cells[each.id] for each in self._points if each.mark is _KEPT):
            levels[x] = better(levels.get(x, y), y)
        level = None
        for x in range(min(levels, default=columns), columns):
            before = levels[x] if level is None else level
            level = better(before, levels.get(x, before))
            for y in range(min(before, level), max(before, level) + 1):
                self._grid[y][x] = "│", look.GOOD
            self._grid[before][x] = "╯" if level < before else "╮", look.GOOD
            self._grid[level][x] = "─", look.GOOD


def _scale(low: float, high: float, rows: int, least: float) -> tuple[float, float]:
    """The top row's value and the value of one row: round numbers, with which the range fits."""
    units = (
        least * 10**power * each for power in count() for each in ((1, 2, 5) if least < 0.5 else (1, 2, 4, 5))
    )
    unit = next(each for each in units if round(high / each) - round(low / each) < rows)
    spare = rows - 1 - round(high / unit) + round(low / unit)
    return min(round(high / unit) + spare // 2, math.ceil(max(100, high) / unit)) * unit, unit


def _axis(name: str, ticks: Sequence[tuple[int, int]], columns: int) -> Text:
    """`ticks` has numbers with their columns. Round ones are shown, as many as have room."""
    first = dict(reversed(ticks))
    span = max(first) - min(first)
    steps = (10**power * each for power in count() for each in (1, 2, 5))
    every = next(each for each in steps if span / each * (len(str(max(first))) + 4) <= columns)
    text = ""
    for number, column in sorted(first.items()):
        if (
            number % every == 0
            and (not text or column > len(text))
            and column + len(str(number)) <= columns + 1
        ):
            text = text.ljust(column, "─") + str(number)
    line = Text.assemble((f"{name:>4}", look.DIM), ("└" + text.ljust(columns, "─"), look.FAINT))
    line.highlight_regex(r"\d+", look.DIM)
    return line
