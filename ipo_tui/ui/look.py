"""How prompts and figures are drawn. Outside text becomes `Text` here, and never markup."""

from typing import Any

from rich.text import Text
from textual.dom import DOMNode

from ipo_tui.history.events import PromptStatus
from ipo_tui.history.findings import Split
from ipo_tui.prompts.figures import percent
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import CLASS
from ipo_tui.prompts.text import one_line, plain

GOOD, BAD, WARN, ACCENT, DIM = "#5fd787", "#ff6b6b", "#ffd75f", "#5fd7ff", "#8a8a8a"

# Each status has its own sign, so that colour is never the only difference.
SIGNS = {
    PromptStatus.ACCEPTED: ("✓", GOOD),
    PromptStatus.PENDING: ("?", WARN),
    PromptStatus.REJECTED: ("✗", BAD),
    PromptStatus.INVALID: ("!", BAD),
    PromptStatus.DUPLICATE: ("=", DIM),
    PromptStatus.BANNED: ("⊘", BAD),
}


def line(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def prose(text: str, style: str = "") -> Text:
    drawn = Text(plain(text), style)
    drawn.highlight_words([CLASS], ACCENT)
    return drawn


def prompt(text: str, style: str = "") -> Text:
    return prose(one_line(text), style)


def lines(*parts: Text | str) -> Text:
    return Text("\n").join(part if isinstance(part, Text) else prose(part) for part in parts)


def change(delta: float, digits: int = 1, lower_is_better: bool = False, width: int = 0) -> Text:
    delta = round(delta, digits) + 0.0
    style = DIM if not delta else GOOD if (delta < 0) == lower_is_better else BAD
    return Text(f"{delta:+.{digits}f}".rjust(width), style)


def figures(score: Score | None, metric: str = "accuracy", val: bool = False) -> str:
    """The objective, the same on validation images if wanted, and the loss, at a fixed width."""
    shown = [score, score and score.val] if val else [score]
    objectives = "".join(f"{percent(each.objective(metric) if each else None):>5} " for each in shown)
    return f"{objectives}{f'{score.loss:.2f}' if score else '–':>5}"


def images(count: int, split: Split) -> str:
    return f"{count:,} {'training' if split == 'train' else 'validation'} images"


def tell(node: DOMNode, message: str, error: bool = False) -> None:
    options: dict[str, Any] = {"severity": "error", "timeout": 8} if error else {"timeout": 3}
    node.app.clear_notifications()
    node.app.notify(plain(message), markup=False, **options)
