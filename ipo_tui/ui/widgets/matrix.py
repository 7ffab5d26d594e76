"""The confusion matrix, with a cursor. It draws only the cells in view, so its size costs nothing."""

from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from ipo_tui.analysis.confusion import ConfusionMatrix
from ipo_tui.ui import look

_RECALL = 7  # the width of that column


class Matrix(Widget, can_focus=True):
    """A row is a true class, and a column a predicted one. Names, recall and precision stay in view."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "move(0, 1)", show=False),
        Binding("left,h", "move(0, -1)", show=False),
        Binding("down,j", "move(1, 0)", show=False),
        Binding("up,k", "move(-1, 0)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("home,g", "page(-1000000000)", show=False),
        Binding("end,G", "page(1000000000)", show=False),
    ]

    class Moved(Message):
        """The cursor is on another cell."""

    def __init__(self) -> None:
        super().__init__()
        self.cursor, self._top, self._left = (0, 0), 0, 0
        self.counts: dict[tuple[int, int], int] = {}
        self.figures: list[tuple[float | None, float | None]] = []  # precision and recall
        self._names: tuple[str, ...] = ()

    def fill(self, matrix: ConfusionMatrix) -> None:
        self._names, self.figures = matrix.classes, matrix.precision_and_recall()
        self.counts = {(each.truth, each.predicted): each.images for each in matrix.cells}
        self._digits = max(3, *(len(str(each)) for each in (len(self._names), *self.counts.values())))

    def go(self, truth: int, predicted: int) -> None:
        last = max(len(self._names) - 1, 0)
        self.cursor = max(0, min(truth, last)), max(0, min(predicted, last))
        self.refresh()
        self.post_message(self.Moved())

    def action_move(self, down: int, right: int) -> None:
        self.go(self.cursor[0] + down, self.cursor[1] + right)

    def action_page(self, pages: int) -> None:
        """Along the diagonal, where the images are."""
        by = pages * max(self.size.height - 2, 1)
        self.action_move(by, by)

    def render(self) -> Text:
        count, (width, height) = len(self._names), self.size
        if not count:
            return Text()
        number = len(str(count))
        name = max(9, min(max(map(cell_len, self._names)), width // 3))
        room = width - number - name - 1 - _RECALL
        # Columns carry the classes' names where there is room, and else their numbers.
        cell = max(self._digits + 1, min(room // count, 12))
        self._top, rows = _window(self._top, self.cursor[0], height - 2, count)
        self._left, columns = _window(self._left, self.cursor[1], room // cell, count)

        def heading(index: int) -> Text:
            text = look.shortened(self._names[index], cell - 1) if cell > 6 else str(index + 1)
            style = f"bold {look.ACCENT}" if index == self.cursor[1] else look.DIM
            return Text(" " * (cell - cell_len(text)) + text, style)

        corner = "truth ↓  taken for →" if name > 18 else "truth ↓"
        margin = number + 1 + name
        lines = [
            Text.assemble((corner.ljust(margin), look.DIM), *map(heading, columns), (" recall", look.DIM))
        ]
        for truth in rows:
            style = f"bold {look.ACCENT}" if truth == self.cursor[0] else ""
            lines.append(
                Text.assemble(
                    (f"{truth + 1:>{number}} ", look.DIM),
                    look.cut(self._names[truth], name, style),
                    *(self._cell(truth, each, cell) for each in columns),
                    _share(self.figures[truth][1], _RECALL),
                )
            )
        precisions = (_share(self.figures[each][0], cell) for each in columns)
        lines.append(Text.assemble(("precision".rjust(margin), look.DIM), *precisions))
        return Text("\n", no_wrap=True).join(lines)

    def _cell(self, truth: int, predicted: int, width: int) -> Text:
        count = self.counts.get((truth, predicted), 0)
        style = look.DIM if not count else look.GOOD if truth == predicted else f"bold {look.BAD}"
        if (truth, predicted) == self.cursor:
            return Text(f"›{count or '·'}".rjust(width), f"{style} reverse")
        return Text(str(count or "·").rjust(width), style)


def _window(first: int, cursor: int, room: int, count: int) -> tuple[int, range]:
    """Scrolled no further than keeps the cursor in view."""
    room = max(1, min(room, count))
    first = min(max(min(first, cursor), cursor - room + 1), count - room)
    return first, range(first, first + room)


def _share(value: float | None, width: int) -> Text:
    return Text(("–" if value is None else f"{value:.0f}").rjust(width))
