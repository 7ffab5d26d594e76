"""The command palette, over the actions that the screen beneath it has bound."""

from functools import partial

from rich.text import Text
from textual.command import DiscoveryHit, Hit, Hits, Provider

from ipo_tui.ui.widgets.key_bar import BoundAction, bound_actions


class ActionProvider(Provider):
    async def discover(self) -> Hits:
        for each in bound_actions(self.screen):
            yield DiscoveryHit(_line(each), partial(self.app.run_action, each.call, each.node))

    async def search(self, query: str) -> Hits:
        words = query.lower().split()
        for each in bound_actions(self.screen):
            label = each.action.label
            if all(word in f"{label} {each.action.help}".lower() for word in words):
                score = 1.0 if label == query else 0.8 if query in label else 0.5
                yield Hit(score, _line(each), partial(self.app.run_action, each.call, each.node))


def _line(bound: BoundAction) -> Text:
    return Text.assemble((f"{bound.key:>6} ", "bold"), f"{bound.action.label}: {bound.action.help}")
