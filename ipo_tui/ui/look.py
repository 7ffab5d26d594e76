"""How prompts and figures are drawn. Outside text becomes `Text` here, and never markup."""

from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual.dom import DOMNode

from ipo_tui.analysis.confusion import Side
from ipo_tui.prompts.figures import estimate_text, percent
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import CLASS, ClassName
from ipo_tui.prompts.text import one_line, plain
from ipo_tui.run.records import PromptStatus
from ipo_tui.run.state import RunState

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


def shortened(text: str, width: int) -> str:
    """Cut in the middle, since names and paths often share their beginning."""
    whole = one_line(text)
    if cell_len(whole) <= width:
        return whole
    end = set_cell_size(whole[::-1], width * 2 // 3).rstrip()[::-1]
    return f"{set_cell_size(whole, width - cell_len(end) - 1)}…{end}"


def cut(text: str, width: int, style: str = "") -> Text:
    """For a column: exactly as wide as it."""
    return Text(set_cell_size(shortened(text, width), width), style)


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
    score = score if score and score.images else None
    shown = [score, score and score.val] if val else [score]
    objectives = "".join(f"{percent(each.objective(metric) if each else None):>5} " for each in shown)
    return f"{objectives}{f'{score.loss:.2f}' if score else '–':>5}"


def estimate(state: RunState, images: bool = True) -> Text:
    """The result's figure on images that were not fitted, or why there is none."""
    if not (state.estimated or state.first_figure):
        return Text("No estimate yet", DIM)
    found = state.estimate
    if found.accuracy is None:
        return line(f"No estimate: {found.note}", WARN)
    how = "val" if found.method == "validation" else "cross-validated"
    text = Text.assemble("Estimate ", (estimate_text(found), "bold"))
    if found.words_alone is not None:
        text += Text.assemble(" with examples, ", (percent(found.words_alone), "bold"), " words alone")
    return text + Text(f" on {found.images:,} {how}" if images else "", DIM)


def class_line(item: ClassName) -> Text:
    label = line(f"from {item.label}" if item.label != item.name else "", DIM)
    return Text.assemble(line(item.name), "  ", label)


def images(count: int, split: Side) -> str:
    return f"{count:,} {'training' if split == 'train' else 'validation'} images"


def tell(node: DOMNode, message: str, error: bool = False) -> None:
    options: dict[str, Any] = {"severity": "error", "timeout": 8} if error else {"timeout": 3}
    node.app.clear_notifications()
    node.app.notify(plain(message), markup=False, **options)
