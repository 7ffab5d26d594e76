"""The confusion matrix, with a cursor. It draws only the cells in view, so its size costs nothing."""

from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text
from textual import events

from ipo_tui.analysis.confusion import ConfusionMatrix
from ipo_tui.prompts.figures import percent
from ipo_tui.ui import look
from ipo_tui.ui.widgets import Canvas, sideways, stride

_RECALL = 7  # the width of that column


class Matrix(Canvas, can_focus=True):
    """A row is a true class, and a column a predicted one. Names, recall and precision stay in view."""

    def __init__(self, moved: Callable[[], object], id: str) -> None:
        super().__init__(self._lines, id, "pane")
        self.found: ConfusionMatrix | None = None
        self.empty = ""
        self.cursor, self._top, self._left = (0, 0), 0, 0
        self.counts: dict[tuple[int, int], int] = {}
        self.pairs: list[tuple[int, int]] = []  # the confusions, the largest first
        self.figures: list[tuple[float | None, float | None]] = []  # precision and recall
        self._moved, self._digits, self._longest = moved, 3, 0

    def fill(self, found: ConfusionMatrix | None) -> None:
        """The cursor goes to the largest confusion, unless the same images were shown before."""
        before, self.found = self.found, found
        if found and found is not before:
            self.figures, self.counts = (
                found.precision_and_recall(),
                {(x.truth, x.predicted): x.images for x in found.cells},
            )
            self.pairs = sorted(
                (pair for pair in self.counts if pair[0] != pair[1]), key=lambda x: -self.counts[x]
            )
            self._digits = max(3, len(str(max(len(found.classes), *self.counts.values(), 0))))
            self._longest = max(map(cell_len, found.classes))
            again = before and (before.split, before.labels) == (found.split, found.labels)
            self.cursor = self.cursor if again else next(iter(self.pairs), (0, 0))
        self.redraw()

    def go(self, truth: int, predicted: int) -> bool:
        """Moves the cursor, and says whether it moved."""
        before, last = self.cursor, len(self.figures) - 1
        self.cursor = max(0, min(truth, last)), max(0, min(predicted, last))
        self.redraw()
        self._moved()
        return self.cursor != before

    def along(self, by: int) -> None:
        """To a smaller or a larger confusion."""
        place = self.pairs.index(self.cursor) + by if self.cursor in self.pairs else 0
        self.go(*self.pairs[place % len(self.pairs)])

    def on_key(self, event: events.Key) -> None:
        down, right = stride(event.key, max(self.size.height - 5, 2)), sideways(event.key)
        right = down if abs(down) > 1 else right  # a page goes along the diagonal, where the images are
        if (down or right) and self.go(self.cursor[0] + down, self.cursor[1] + right):
            event.stop()

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()

    def _lines(self, width: int, height: int) -> list[Text]:
        if not self.found:
            return look.wrapped([look.line(self.empty, look.DIM)], width)
        names, count = self.found.classes, len(self.found.classes)
        number = len(str(count))
        spare = width - number - 1 - _RECALL - count * (self._digits + 1)  # beside all the columns
        name = max(9, min(self._longest, spare if spare >= 9 else width // 4))
        room = width - number - name - 1 - _RECALL
        # Columns carry the classes' names where there is room, and else their numbers.
        cell = max(self._digits + 1, min(room // count, 12))
        self._top, rows = _window(self._top, self.cursor[0], height - 5, count)
        self._left, columns = _window(self._left, self.cursor[1], room // cell, count)

        def heading(index: int) -> Text:
            text = look.shortened(names[index], cell - 1) if cell > 8 else str(index + 1)
            return Text(
                " " * (cell - cell_len(text)) + text, look.ACCENT if index == self.cursor[1] else look.DIM
            )

        margin, corner = number + 1 + name, "truth ↓  taken for →" if name > 18 else "truth ↓"
        lines = [
            Text.assemble((corner.ljust(margin), look.DIM), *map(heading, columns), (" recall", look.DIM))
        ]
        for truth in rows:
            label = look.cut(names[truth], name, look.ACCENT if truth == self.cursor[0] else "")
            cells = (self._cell(truth, each, cell) for each in columns)
            recall = _share(self.figures[truth][1], _RECALL)
            lines.append(Text.assemble((f"{truth + 1:>{number}} ", look.DIM), label, *cells, recall))
        precisions = (_share(self.figures[each][0], cell) for each in columns)
        lines.append(Text.assemble(("precision".rjust(margin), look.DIM), *precisions))
        truth, predicted = self.cursor
        precision, recall_text = map(percent, self.figures[truth])
        said = Text.assemble(
            (f"{self.counts.get(self.cursor, 0):,} of ", "bold"),
            look.line(names[truth], look.ACCENT),
            " taken for ",
            look.line(names[predicted], look.ACCENT),
        )
        return [
            *lines,
            Text(),
            said,
            Text(f"The row has recall {recall_text} and precision {precision}.", look.DIM),
        ]

    def _cell(self, truth: int, predicted: int, width: int) -> Text:
        count = self.counts.get((truth, predicted), 0)
        style = look.FAINT if not count else look.GOOD if truth == predicted else f"bold {look.BAD}"
        if (truth, predicted) == self.cursor and self.has_focus:
            return Text(f"›{count or '·'}".rjust(width), f"reverse {look.KEY}")
        return Text(str(count or "·").rjust(width), style)


def _window(first: int, cursor: int, room: int, count: int) -> tuple[int, range]:
    """The first place in view and all places in view, scrolled no further than keeps the cursor there."""
    room = max(1, min(room, count))
    first = min(max(min(first, cursor), cursor - room + 1), count - room)
    return first, range(first, first + room)


def _share(value: float | None, width: int) -> Text:
    return Text(("–" if value is None else f"{value:.0f}").rjust(width))
