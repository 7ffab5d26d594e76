"""What a run now says of an image: its side, its label, and whether a person changed that."""

from dataclasses import dataclass

from rich.text import Text

from ipo_tui.data.edits import sides_by_path
from ipo_tui.data.selection import UNLABELLED
from ipo_tui.prompts.sets import ClassName
from ipo_tui.run.state import RunState
from ipo_tui.ui import look

SIDE_NAMES = {
    "train": "training",
    "val": "validation",
    "test": "test",
    "unlabelled": "unlabelled",
    "to_review": "to review",
    "excluded": "excluded",
}


@dataclass(frozen=True)
class Standing:
    side: str
    owner: ClassName | None


class Labels:
    """Follows the state as records are folded into it."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self._steering: object = None

    def of(self, path: str) -> Standing | None:
        """None where the run no longer has the image."""
        self._follow()
        if path not in self._sides:
            return None
        side, sample = self._sides[path]
        return Standing(side, None if sample.label == UNLABELLED else self._classes[sample.label])

    def name(self, label: str) -> str:
        self._follow()
        return self._names.get(label, label)

    def at(self, place: int) -> str | None:
        """The label of a base class. None where a finding names a class that an undo has taken away."""
        self._follow()
        return self._base.get(place)

    def mark(self, path: str, label: str | None) -> Text:
        """What has become of an image since a row was made that gives it `label`."""
        standing = self.of(path)
        if standing and standing.side == "excluded":
            return Text("⊘ excluded ", look.WARN)
        if standing and standing.owner and label not in (None, standing.owner.label):
            return look.line(f"✎ now {standing.owner.name}", look.WARN) + " "
        return Text()

    def _follow(self) -> None:
        if self._steering is not (steering := self.state.steering):
            self._steering, self._sides = steering, sides_by_path(self.state.selection)
            self._classes = self.state.classes
            self._base = {place: each.label for place, each in enumerate(self.state.base_classes)}
            self._names = {each.label: each.name for each in self._classes}
