"""The footer: the keys that work now, as many as fit."""

from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widget import Widget

from ipo_tui.ui.actions import ACTIONS, Action
from ipo_tui.ui.look import WARN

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
        text = Text(no_wrap=True)
        for entry in (_entry(*pair) for pair in (*self._hints, *first, *bound.values())):
            if len(text) + len(entry) > room:
                break
            text.append(entry)
        return Text.assemble(text, *last)


def _entry(key: str, label: str) -> Text:
    return Text.assemble(" ", (key, f"bold {WARN}"), f" {label} ")
