"""The audit: labels that are likely wrong, and images that are nearly the same."""

from pathlib import PurePath
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from ipo_tui.analysis.audit import Audited, Duplicate, Suspect
from ipo_tui.operations.analyses import Audit
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.dialogs.mending import MendingDialog, Series
from ipo_tui.ui.dialogs.mistakes import mistaken
from ipo_tui.ui.labels import SIDE_NAMES
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.label_bar import LabelBar
from ipo_tui.ui.widgets.rows import Rows
from ipo_tui.ui.widgets.tiles import Tile


class AuditDialog(FindingDialog[Audited], MendingDialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        *bindings("Audit"),
        Binding("left,h", "copy_of(0)", show=False),
        Binding("right,l", "copy_of(1)", show=False),
    ]
    HEADING = "Audit"
    LIVE = ("agree", "audit_again")

    @staticmethod
    def arguments(session: Session) -> tuple[Any, ...]:
        return ()

    def parts(self) -> ComposeResult:
        self._rows: Rows[Suspect | Duplicate] = Rows(self._row)
        self._tiles = Tile(), Tile()
        self._bar = LabelBar(self.state, self.session)
        self._duplicates, self._copy = False, 0
        self._steering = self.state.steering
        with Horizontal(classes="with-picture", id="audit"):
            yield self._rows
            yield Horizontal(*self._tiles, id="copies")
        yield self._bar

    def on_mount(self) -> None:
        self.set_interval(0.05, self._follow)

    def present(self, finding: Audited) -> None:
        doubtful, across = (
            sum(each.score > 0.5 for each in finding.labels),
            sum(each.across_splits for each in finding.duplicates),
        )
        tabs = [
            Text(f" Labels: {doubtful:,} doubtful "),
            Text(
                f" Near-duplicates: {len(finding.duplicates):,}"
                + f", {across:,} across splits" * bool(across)
                + " "
            ),
        ]
        tabs[self._duplicates] = Text.assemble(
            "[", tabs[self._duplicates].plain.strip(), "]", style="reverse"
        )
        tabs[not self._duplicates].stylize("not bold")
        self.box.border_title = Text.assemble("Audit ", *tabs)
        self.box.border_subtitle = "←→ chooses a copy" if self._duplicates else "doubt, label → suggestion"
        self.box.set_class(self._duplicates, "duplicates")
        self._tiles[1].display = self._duplicates
        self._rows.empty = "No two images are nearly the same." if self._duplicates else "No label to rank."
        self._rows.fill(finding.duplicates if self._duplicates else finding.labels, 0)

    def series(self) -> Series:
        if isinstance(pair := self._rows.current, Duplicate):
            return Series(pair.paths, self._copy)
        return Series(
            [each.path for each in self._rows.items if isinstance(each, Suspect)], self._rows.cursor
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "agree" and self._duplicates:
            return False
        return super().check_action(action, parameters)

    def on_rows_moved(self) -> None:
        """Of a pair across splits, the copy that is no test image comes selected."""
        pair = self._rows.current
        self.action_copy_of(int(isinstance(pair, Duplicate) and pair.sides[1] != "test"))

    def action_copy_of(self, copy: int) -> None:
        item = self._rows.current
        paths = () if item is None else item.paths if isinstance(item, Duplicate) else (item.path,)
        self._copy = min(copy, max(len(paths) - 1, 0))
        likely = [item.suggested, item.label] if isinstance(item, Suspect) else []
        self._bar.point_at(paths[self._copy] if paths else None, likely)
        for place, tile in enumerate(self._tiles):
            path = paths[place] if place < len(paths) else None
            tile.picture.show(self.state.selection, path)
            tile.caption.update(self._caption(path, len(paths) > 1 and place == self._copy) if path else "")

    def action_other_list(self) -> None:
        self._duplicates = not self._duplicates
        if self.finding:
            self.present(self.finding)
            self.refresh_bindings()

    def action_agree(self) -> None:
        if isinstance(suspect := self._rows.current, Suspect):
            for owner in (each for each in self.state.classes if each.label == suspect.suggested):
                self.relabel(suspect.path, owner)

    def action_audit_again(self) -> None:
        if not self.waiting:
            self.ask(Audit())

    def _follow(self) -> None:
        if self._steering is not self.state.steering:
            self._steering = self.state.steering
            self._rows.refresh()
            self.action_copy_of(self._copy)

    def _caption(self, path: str, selected: bool) -> Text:
        standing = self._bar.labels.of(path)
        facts = (
            [SIDE_NAMES[standing.side], standing.owner.name if standing.owner else None] if standing else []
        )
        caption = look.line(" · ".join(filter(None, [*facts, PurePath(path).name])))
        return Text.assemble("›", caption, style=f"bold reverse {look.ACCENT}") if selected else caption

    def _row(self, item: Suspect | Duplicate) -> Text:
        labels = self._bar.labels
        if isinstance(item, Duplicate):
            width = max((self._rows.size.width - 5) // 2, 20)
            sides = []
            for path, side in zip(item.paths, item.sides, strict=True):
                head = labels.mark(path, None) or Text(
                    f"{side} ", look.WARN if item.across_splits else look.DIM
                )
                sides.append(head + look.cut(path, width - len(head)))
            return Text(" ≈ ").join(sides)
        doubt = (f"{item.score:4.0%} ", "bold" if item.score > 0.5 else look.DIM)
        names = [labels.name(item.label), labels.name(item.suggested)]
        return Text.assemble(
            doubt, labels.mark(item.path, item.label) or mistaken(names, 0, 1, self._rows.size.width - 7)
        )
