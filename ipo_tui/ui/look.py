"""How texts and figures are drawn. Outside text becomes `Text` here, and never markup."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from ipo_tui.prompts.sets import CLASS
from ipo_tui.prompts.text import one_line, plain
from ipo_tui.run.records import PromptStatus

# Entries of the 256-colour palette, so they look the same in tmux.
GOOD, BAD, WARN, ACCENT, DIM, FAINT = "#5fd787", "#ff8787", "#ffd75f", "#5fd7ff", "#949494", "#585858"
KEY = f"bold {WARN}"

# Each status has its own sign, so that colour is never the only difference.
SIGNS = {
    PromptStatus.PENDING: ("?", KEY),
    PromptStatus.ACCEPTED: ("✓", GOOD),
    PromptStatus.REJECTED: ("✗", BAD),
    PromptStatus.INVALID: ("!", BAD),
    PromptStatus.DUPLICATE: ("=", DIM),
    PromptStatus.BANNED: ("⊘", BAD),
}
CONSOLE = Console()


def line(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def prose(text: str, style: str = "") -> Text:
    """Keeps the line breaks, and colours <CLASS>."""
    drawn = Text(plain(text), style)
    drawn.highlight_words([CLASS], ACCENT)
    return drawn


def prompt(text: str, style: str = "") -> Text:
    return prose(one_line(text), style)


def sentence(text: str) -> str:
    """With a capital first letter."""
    return text[:1].upper() + text[1:]


def shortened(text: str, width: int) -> str:
    """Cut in the middle, since names and paths often share their beginning."""
    whole = one_line(text)
    if cell_len(whole) <= width:
        return whole
    end = set_cell_size(whole[::-1], max(width, 0) // 2).rstrip()[::-1]
    return f"{set_cell_size(whole, max(width - cell_len(end) - 1, 0))}…{end}"


def cut(text: str, width: int, style: str = "") -> Text:
    """For a column: exactly `width` wide."""
    return Text(set_cell_size(shortened(text, width), max(width, 0)), style)


def wrapped(texts: Iterable[Text | str], width: int) -> list[Text]:
    """The lines of these paragraphs."""
    lines: list[Text] = []
    for each in texts:
        text = prose(each) if isinstance(each, str) else each
        fits = text.cell_len <= width and "\n" not in text.plain
        lines += [text] if fits else text.wrap(CONSOLE, max(width, 4))
    return lines


def hanging(head: Text, body: Text, width: int) -> list[Text]:
    """`body`, wrapped to the right of `head`."""
    first, *rest = wrapped([body], width - head.cell_len)
    return [Text.assemble(head, first), *(Text.assemble(" " * head.cell_len, each) for each in rest)]


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with a text at each end. The left one is cut if both do not fit."""
    left = Text.assemble(left)
    left.truncate(max(width - right.cell_len - 1, 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)


def change(delta: float, digits: int = 1, lower_is_better: bool = False, width: int = 0) -> Text:
    delta = round(delta, digits) + 0.0
    style = DIM if not delta else GOOD if (delta < 0) == lower_is_better else BAD
    return Text(f"{delta:+.{digits}f}".replace("-", "−").rjust(width), style)


def bar(share: float, width: int, style: str) -> Text:
    """A bar that fills `share`, from 0 to 1, of `width` cells."""
    whole, half = divmod(round(2 * width * min(max(share, 0), 1)), 2)
    return Text(("━" * whole + "╸" * half).ljust(width), style)


def grade(share: float) -> str:
    """The colour of an accuracy from 0 to 1."""
    return GOOD if share >= 0.8 else WARN if share >= 0.5 else BAD


def trend(values: Sequence[float], width: int = 6) -> Text:
    """A sparkline from the first value to the last. It is empty until the value has changed."""
    if len(set(values)) < 2:
        return Text()
    if len(values) > width:
        values = [values[place * (len(values) - 1) // (width - 1)] for place in range(width)]
    low, span = min(values), max(max(values) - min(values), 2)
    return Text(" " + "".join("▁▂▃▄▅▆▇"[round(6 * (each - low) / span)] for each in values), ACCENT)
