"""Accuracy and loss over the steps: the best so far as a line, and each candidate as a dot."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from rich.text import Text
from textual.widget import Widget

from ipo_tui.prompts.figures import METRIC_NAMES
from ipo_tui.prompts.scores import Score
from ipo_tui.run.state import RunState
from ipo_tui.ui import look

_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # a braille cell's bits, by row and column
_AXIS = 5


@dataclass(frozen=True)
class Series:
    best: Sequence[float]  # for each step from 0
    tried: Sequence[tuple[int, float]]


def best_by_step(state: RunState) -> list[Score]:
    """The score of the best prompt that the memory held by the end of each step."""
    best: list[Score] = []
    for candidate in state.memory:  # best first, so each covers the steps before its betters came
        until = len(state.steps) + 1 - len(best)
        best[:0] = [state.current_scores[candidate.id]] * (until - candidate.step)
        if candidate.step == 0:
            break
    return best


def chart(series: Series, width: int, height: int, digits: int, colour: str) -> list[Text]:
    """Its lines, each `width` wide."""
    columns, rows = 2 * (width - _AXIS), 4 * height
    if columns < 2 or height < 1:
        return []
    values = sorted(value for _, value in series.tried)
    trimmed = values[len(values) // 10 : len(values) - len(values) // 10]  # outliers would flatten the line
    low, high = min(*series.best, *trimmed, series.best[0]), max(*series.best, *trimmed, series.best[0])
    steps = max(len(series.best) - 1, 1)

    def level(value: float) -> int:
        return round((high - value) / (high - low) * (rows - 1)) if high > low else rows // 2

    dots = {(round(step / steps * (columns - 1)), level(value)) for step, value in series.tried}
    line = set()
    previous = level(series.best[0])
    for x in range(columns):
        y = level(series.best[min(x * steps // (columns - 1), len(series.best) - 1)])
        line |= {(x, between) for between in range(min(y, previous), max(y, previous) + 1)}
        previous = y
    bits: dict[tuple[int, int], int] = {}
    for x, y in dots | line:
        bits[x // 2, y // 4] = bits.get((x // 2, y // 4), 0) | _DOTS[y % 4][x % 2]
    lit = {(x // 2, y // 4) for x, y in line}
    lines = []
    for row in range(height):
        label = f"{high:.{digits}f}" if row == 0 else f"{low:.{digits}f}" if row == height - 1 else ""
        label = label if high > low else f"{high:.{digits}f}" * (row == rows // 2 // 4)
        label = label if len(label) < _AXIS else f"{float(label):.3g}"
        lines.append(Text.assemble((f"{label:>{_AXIS - 1}}{'┤' if label else '│'}", look.DIM)))
        # A span for each run of cells: one for each cell takes longer to draw than the rest of the screen.
        for is_lit, run in groupby(((x, row) for x in range(columns // 2)), lit.__contains__):
            cells = "".join(chr(0x2800 + bits[cell]) if cell in bits else " " for cell in run)
            lines[-1].append(cells, colour if is_lit else look.DIM)
    return lines


class CurvesPane(Widget, can_focus=True):
    FOOTER = ("zoom",)

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.border_title = "4 Accuracy and loss"
        self.series: tuple[Series, Series] | None = None
        self._metric = ""

    def show(self, state: RunState) -> None:
        best, metric = best_by_step(state), state.created.settings.metric
        scores = state.current_scores
        some = islice(scores.items(), 0, None, len(scores) // 400 + 1)
        tried = [(state.candidates[id_].step, score) for id_, score in some]
        self.series, self._metric = None, METRIC_NAMES[metric].split()[0]
        self.border_title = f"4 {'mIoU' if metric == 'miou' else 'Accuracy'} and loss"
        if best and best[-1].images:
            self.series = (
                Series(
                    [s.objective(metric) for s in best], [(step, s.objective(metric)) for step, s in tried]
                ),
                Series([s.loss for s in best], [(step, s.loss) for step, s in tried]),
            )
        self.border_subtitle = f"train, steps 0–{len(state.steps)}"
        self.refresh()

    def render(self) -> Text:
        if self.series is None:
            return Text("No score yet.", look.DIM)
        (accuracy, loss), (width, height) = self.series, self.size
        stacked = height >= 10
        width, height = (width, height // 2 - 1) if stacked else ((width - 1) // 2, height - 1)
        upper, lower = (
            [
                Text.assemble((f"{name} {series.best[-1]:.{digits}f}".ljust(width)[:width], colour)),
                *chart(series, width, height, digits, colour),
            ]
            for name, series, digits, colour in (
                (self._metric, accuracy, 1, look.GOOD),
                ("loss", loss, 2, look.WARN),
            )
        )
        beside = map(Text(" ").join, zip(upper, lower, strict=True))
        return Text("\n", no_wrap=True).join([*upper, *lower] if stacked else beside)
