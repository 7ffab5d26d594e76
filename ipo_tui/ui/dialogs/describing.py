"""Lets a person describe classes before they join a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rich.text import Text

from ipo_tui.prompts.sets import ClassName
from ipo_tui.prompts.text import one_line
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.long_text import LongTextDialog
from ipo_tui.ui.dialogs.reading import Picker

_HINT = (
    "One visible thing a line, such as “brown corrugated sheets”. Write five or more: "
    "the full strategy keeps those that your images bear out."
)


def describing_dialog(
    classes: Callable[[], Sequence[ClassName]], change: Callable[[ClassName], None]
) -> Dialog:
    def draw(item: ClassName) -> Text:
        said = look.line(" · ".join(item.descriptions) or "no description", look.DIM)
        return Text.assemble(look.line(item.name), "  ", said)

    def pick(item: ClassName) -> None:
        def apply(text: str) -> None:
            said = dict.fromkeys(filter(None, map(one_line, text.splitlines())))
            change(replace(item, descriptions=tuple(said)))

        title, text = f"What {item.name} looks like", "\n".join(item.descriptions)
        picker.app.push_screen(LongTextDialog(title, text, apply, _HINT))

    picker = Picker("Describe the classes", classes, draw, pick)
    return picker


def advice(classes: Sequence[ClassName], key: str) -> list[Text]:
    if bare := sum(not each.descriptions for each in classes):
        return [
            Text(f"Descriptions of the classes help most: {key} writes them ({bare:,} to go).", look.ACCENT)
        ]
    return []
