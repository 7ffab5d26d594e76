"""The footer: the keys that work now, as many as fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widget import Widget

from ipo_tui.run.state import RunState
from ipo_tui.ui.actions import ACTIONS, Action
from ipo_tui.ui.look import BAD, WARN, shortened

_ALWAYS = ("help", "leave", "close", "quit")


@dataclass(frozen=True)
class BoundAction:
    action: Action
    key: str
    call: str
    node: DOMNode


def bound_actions(screen: Screen[Any]) -> list[BoundAction]:
    """In the table's order, each under the first key that reaches it."""
    found: dict[str, BoundAction] = {}
    for node, binding, *_ in screen.active_bindings.values():
        if binding.id in ACTIONS and binding.id not in found:
            key = screen.app.get_key_display(binding).replace("⏎", "enter")
            found[binding.id] = BoundAction(ACTIONS[binding.id], key, binding.action, node)
    return [found[id_] for id_ in ACTIONS if id_ in found]


def key_of(screen: Screen[Any], id_: str) -> str:
    return next((each.key for each in bound_actions(screen) if each.action.id == id_), ACTIONS[id_].keys)


class KeyBar(Widget):
    def __init__(self, *hints: tuple[str, str]) -> None:
        super().__init__()
        self._hints = hints

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Text:
        bound = {each.action.id: (each.key, each.action.label) for each in bound_actions(self.screen)}
        last = [_entry(*bound.pop(id_)) for id_ in _ALWAYS if id_ in bound]
        favoured = getattr(self.screen.focused, "FOOTER", ())
        first = [bound.pop(id_) for id_ in favoured if id_ in bound]
        room = self.size.width - sum(map(len, last))
        entries = (_entry(*pair) for pair in (*self._hints, *first, *bound.values()))
        return Text.assemble(_as_many_as_fit(entries, room), *last)


class DataKeys(Widget):
    """A second footer for the run screen: the name that fails worst, then the keys for the images."""

    def __init__(self) -> None:
        super().__init__()
        self._failing: str | None = None
        self._waiting = 0

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def show(self, state: RunState) -> None:
        worst = [each.label for each in state.estimated.failing_names[:1]] if state.estimated else []
        self._failing = next((each.name for each in state.classes if each.label in worst), None)
        self._waiting = len(state.selection.unlabelled) + len(state.selection.to_review)
        self.refresh()

    def render(self) -> Text:
        keys = {each.action.id: each.key for each in bound_actions(self.screen)}
        labels = {"label": f"label {self._waiting:,}"} if self._waiting else {}
        labels |= {id_: ACTIONS[id_].label for id_ in ("images", "confusions", "audit", "add", "review")}
        entries = [_entry(keys[id_], label) for id_, label in labels.items() if id_ in keys]
        if self._failing and "names" in keys:
            entries.insert(0, _entry(keys["names"], f"name fails: {shortened(self._failing, 22)}"))
            entries[0].stylize(BAD, len(keys["names"]) + 1)
        return _as_many_as_fit(entries, self.size.width)


def _as_many_as_fit(entries: Iterable[Text], room: int) -> Text:
    text = Text(no_wrap=True)
    for entry in entries:
        if text.cell_len + entry.cell_len > room:
            break
        text.append(entry)
    return text


def _entry(key: str, label: str) -> Text:
    return Text.assemble(" ", (key, f"bold {WARN}"), f" {label} ")
