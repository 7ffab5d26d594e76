"""Many images at once: all of a run's, or those of one cell of the confusion matrix."""

from collections.abc import Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.run.state import RunState
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.mending import MendingDialog, Series
from ipo_tui.ui.dialogs.reading import Picker
from ipo_tui.ui.labels import SIDE_NAMES
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.label_bar import LabelBar
from ipo_tui.ui.widgets.tiles import Tiles

_ALL_CLASSES = ClassName("", "")
_SIDES = ("train", "val", "unlabelled", "to_review", "excluded")  # test images show only in a counted try


class GridDialog(MendingDialog):
    """An image keeps its place when it is relabelled, so that the cursor stays on it."""

    def __init__(
        self,
        title: str,
        state: RunState,
        session: Session | None,
        predicted: Mapping[str, str | None],
        prompt_set: PromptSet | None = None,
    ) -> None:
        """`predicted` has each image's path, with the label that it was taken for."""
        super().__init__(title)
        self.box.add_class("large")
        self._state, self._session = state, session
        self._predicted, self._prompt_set = predicted, prompt_set
        self.tiles = Tiles(state, self._caption, list(predicted))
        self._about, self._bar = Static(id="path"), LabelBar(state, session)

    def body(self) -> ComposeResult:
        yield self.tiles
        yield self._about
        yield self._bar

    def series(self) -> Series:
        return Series(self.tiles.paths, self.tiles.cursor, self._prompt_set)

    def on_tiles_moved(self) -> None:
        path, count = self.tiles.current, len(self.tiles.paths)
        taken = self._predicted.get(path or "")
        self._bar.point_at(path, [taken] if taken else ())
        standing = self._bar.labels.of(path or "")
        wrong = taken and standing and standing.owner and taken != standing.owner.label
        note = f"≠ taken for {self._bar.labels.name(taken)}" if taken and wrong else ""
        where = f"{self.tiles.cursor + 1:,}/{count:,}  {look.shortened(path, 40)}" if path else "No image."
        self._about.update(
            Text.assemble(look.line(where, look.DIM), "  ", look.line(note, look.BAD)), layout=False
        )

    def _caption(self, path: str, width: int) -> Text:
        standing = self._bar.labels.of(path)
        if standing is None or standing.side == "excluded":
            return Text("⊘ excluded", look.WARN)
        if standing.owner is None:
            return Text(SIDE_NAMES[standing.side], look.DIM)
        if self._predicted.get(path) in (None, standing.owner.label):
            return look.cut(standing.owner.name, width)
        return Text.assemble(("≠ ", look.BAD), look.cut(standing.owner.name, width - 2, look.BAD))


class RunImagesDialog(GridDialog):
    """Marks the images that are taken for another class when they are held out."""

    BINDINGS: ClassVar[list[BindingType]] = bindings("The run's images")

    def __init__(self, state: RunState, session: Session | None) -> None:
        super().__init__("", state, session, {})
        self._owner, self._side, self._wrong_only = _ALL_CLASSES, "", False

    def on_mount(self) -> None:
        self._list()

    def action_one_class(self) -> None:
        def pick(owner: ClassName) -> None:
            self._owner = owner
            self._list()

        def draw(owner: ClassName) -> Text:
            return look.class_line(owner) if owner.label else Text("All classes")

        classes = (_ALL_CLASSES, *self._state.base_classes)
        self.app.push_screen(Picker("Show the images of", lambda: classes, draw, pick, once=True))

    def action_one_side(self) -> None:
        sides = ["", *(each for each in _SIDES if getattr(self._state.selection, each) or each == self._side)]
        self._side = sides[(sides.index(self._side) + 1) % len(sides)]
        self._list()

    def action_wrong_only(self) -> None:
        self._wrong_only = not self._wrong_only
        self._list()

    def _list(self) -> None:
        state, selection = self._state, self._state.selection
        outcomes = state.estimated.outcomes if state.estimated else ()
        self._predicted = {each.path: self._bar.labels.at(each.predicted) for each in outcomes}
        wrong = {each.path for each in outcomes if not each.correct}
        index = {each.label: index for index, each in enumerate(selection.classes)}.get(self._owner.label)
        self.tiles.fill(
            [
                each.path
                for side in ([self._side] if self._side else _SIDES)
                for each in sorted(getattr(selection, side), key=lambda each: each.label)
                if index is None or index in each.labels
                if not self._wrong_only or each.path in wrong
            ]
        )
        filters = self._owner.name, SIDE_NAMES.get(self._side), "wrong when held out" * self._wrong_only
        self.box.border_title = look.line(" · ".join(["Images", *filter(None, filters)]))
