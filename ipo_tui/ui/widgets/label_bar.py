"""Beneath an image: the classes on the number keys, the last edit, and the estimate that follows from it."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.widgets import Static

from ipo_tui.prompts.figures import percent
from ipo_tui.prompts.sets import ClassName
from ipo_tui.run.state import RunState
from ipo_tui.ui import look
from ipo_tui.ui.labels import Labels
from ipo_tui.ui.session import Session

NUMBER_KEYS = 9


class LabelBar(Static):
    def __init__(self, state: RunState, session: Session | None, ranked: bool = False) -> None:
        """With `ranked`, the likeliest class is always on 1, and the dialog lists the keys itself."""
        super().__init__()
        self.state, self.session, self.labels = state, session, Labels(state)
        self.path: str | None = None
        self.likely: Sequence[str] = ()
        self._ranked = ranked
        self._message = Text()
        self._before: float | None = None
        self._drawn: object = None

    @property
    def can_relabel(self) -> bool:
        return self.session is not None and not self.state.selection.mask_indices

    @property
    def choices(self) -> tuple[ClassName, ...]:
        """Only a test image may be of a novel class."""
        standing = self.labels.of(self.path or "")
        return self.state.classes if standing and standing.side == "test" else self.state.base_classes

    @property
    def numbered(self) -> list[ClassName]:
        """Classes keep their keys from image to image. A likely one after the ninth borrows a last key."""
        by_label = {each.label: each for each in self.choices}
        likely = [label for label in dict.fromkeys(self.likely) if label in by_label]
        labels = list(dict.fromkeys([*likely * self._ranked, *by_label]))[:NUMBER_KEYS]
        spare = [place for place, label in enumerate(labels) if label not in likely]
        for place, label in zip(spare[::-1], [each for each in likely if each not in labels], strict=False):
            labels[place] = label
        return [by_label[each] for each in labels]

    def on_mount(self) -> None:
        self.display = self.session is not None
        self.set_interval(0.03, self._follow)

    def point_at(self, path: str | None, likely: Sequence[str] = ()) -> None:
        self.path, self.likely = path, likely
        self._follow()

    def say(self, text: str, error: bool = False) -> None:
        self._message = look.line(text, look.BAD if error else "")
        self._follow()

    def note_estimate(self) -> None:
        """Before an edit, so that its effect can be shown."""
        if self.session and not self.session.refitting:
            self._before = self.state.estimate.accuracy

    def _follow(self) -> None:
        if not self.session:
            return
        doing = f"Refitting… {self.session.doing}".strip() if self.session.refitting else ""
        if (
            now := (self.state.last.seq, self.path, self.likely, self._message, self.size, doing)
        ) != self._drawn:
            self._drawn = now
            last = Table.grid(expand=True, padding=(0, 1))
            last.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
            last.add_column(no_wrap=True, overflow="ellipsis", max_width=max(self.size.width * 2 // 3, 1))
            last.add_row(self._message, self._estimate(doing))
            keys = self._keys() if self.can_relabel and not self._ranked else []
            # A new layout would send every picture over the link again.
            self.update(Group(*keys, last), layout=len(keys) + 1 != self.size.height)

    def _estimate(self, doing: str) -> Text:
        if doing:
            return look.line(doing, look.DIM)
        if (now := self.state.estimate.accuracy) is None:  # the header says why
            score = self.state.current_scores.get(self.state.best.id) if self.state.best else None
            trained = score.objective(self.state.settings.metric) if score and score.images else None
            return Text(f"No estimate; train {percent(trained)}", look.DIM)
        if self._before is None:
            return look.estimate(self.state)
        was = "as before" if percent(now) == percent(self._before) else f"was {percent(self._before)}"
        return Text.assemble(look.estimate(self.state, images=False), (f", {was}", look.DIM))

    def _keys(self) -> list[Text]:
        """On one line if they fit, and else in three columns. A tick marks the image's own class."""
        standing, numbered, width = self.labels.of(self.path or ""), self.numbered, self.size.width
        sizes = [cell_len(each.name) + 1 for each in numbered]
        across = len(numbered)
        if sum(sizes) + 3 * across > width or len(self.choices) > NUMBER_KEYS:
            across, sizes = 3, [max(width // 3 - 3, 4)] * across
        entries = []
        for key, (each, size) in enumerate(zip(numbered, sizes, strict=True), 1):
            own = standing is not None and standing.owner == each
            name = look.cut(each.name, size, f"bold {look.GOOD}" if own else "")
            entries.append(
                Text.assemble((str(key), f"bold {look.WARN}"), ("✓" if own else " ", look.GOOD), name)
            )
        return [Text(" ").join(entries[at : at + across]) for at in range(0, len(entries), across)]
