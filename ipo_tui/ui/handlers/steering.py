"""Steer the LLM: the note, banned words, the template, captions, class names and settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rich.text import Text

from ipo_tui.operations.base import Operation
from ipo_tui.operations.context import Changed
from ipo_tui.operations.history import Redo, Undo
from ipo_tui.operations.prompts import BanWords
from ipo_tui.operations.search import Note, Recaption, SetTemplate, Tune
from ipo_tui.run.creation import what_is_sent
from ipo_tui.run.options import as_text
from ipo_tui.run.steering import Tuned
from ipo_tui.search.meta_prompt import PLACEHOLDERS, check_template
from ipo_tui.settings import HELP, Settings, is_service
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.fields import FieldsDialog
from ipo_tui.ui.dialogs.long_text import LongTextDialog
from ipo_tui.ui.dialogs.reading import Picker
from ipo_tui.ui.dialogs.rewording import names_dialog
from ipo_tui.ui.session import Ended, Session


def note(session: Session) -> None:
    hint = "It stands in every meta-prompt from now on. Empty removes it."
    dialog = LongTextDialog(
        "A note to the LLM", session.state.steering.note, lambda t: session.send(Note(t)), hint
    )
    session.screen.app.push_screen(dialog)


def template(session: Session) -> None:
    def apply(text: str) -> None:
        check_template(text)
        session.send(SetTemplate(text))

    hint = f"These are filled in: ${' $'.join(PLACEHOLDERS)}. Empty brings back the default."
    text = session.state.template
    session.screen.app.push_screen(LongTextDialog("The meta-prompt's template", text, apply, hint))


def ban_words(session: Session) -> None:
    hint = "Separate them with commas. A prompt or sentence that holds one is dropped, and the LLM is told."
    words = ", ".join(session.state.steering.banned_words)
    _ask(
        session,
        "Banned words and phrases",
        "words",
        words,
        lambda text: BanWords(tuple(text.split(",")), session.state.steering.banned_words),
        hint,
    )


def captions(session: Session) -> None:
    def items() -> list[tuple[str, str]]:
        described = session.state.captions
        rest = (sample.path for sample in session.state.selection.train if sample.path not in described)
        return [*described.items(), *((path, "") for path in rest)]

    def draw(item: tuple[str, str]) -> Text:
        return Text.assemble(look.line(item[0], look.DIM), "  ", look.line(item[1]))

    def pick(item: tuple[str, str]) -> None:
        hint = "Describe the image without naming its class. Empty leaves it out of the meta-prompt."
        _ask(session, item[0], "caption", item[1], lambda text: Recaption(item[0], text), hint)

    session.screen.app.push_screen(Picker("Captions of the training images", items, draw, pick))


def names(session: Session) -> None:
    session.screen.app.push_screen(names_dialog(session))


def settings(
    session: Session, title: str = "Settings", first: str = "llm", then: Operation[Any] | None = None
) -> None:
    current = session.state.settings
    shown = {name: as_text(getattr(current, name)) for name in (first, *vars(Tuned.of(current)))}

    def read(values: dict[str, str]) -> Settings:
        given = {name: text for name, text in values.items() if text != shown[name]}
        return Tune.of(current, given).tuned.onto(current)

    def apply(values: dict[str, str]) -> None:
        changed = read(values)

        def served(ack: Ended) -> None:
            sent = is_service(changed.llm) and changed.llm != current.llm
            told = Ended(Changed(f"Prompts and scores now go to {changed.llm}."), ack.error)
            session.report(told if sent else ack)
            if then and not ack.error:
                session.send(then)

        # Prompts and scores are what one names an LLM for. Images and novel names need a word first.
        sent = what_is_sent(changed)
        private = changed.pictures_in_meta_prompt or changed.strategy == "full"
        session.once_agreed(sent if private else (), partial(session.send, Tune(Tuned.of(changed)), served))

    hints = {name: HELP[name] for name in shown}
    session.screen.app.push_screen(FieldsDialog(title, shown, apply, hints, read))


def _ask(
    session: Session, title: str, field: str, value: str, command: Callable[[str], Operation[Any]], hint: str
) -> None:
    dialog = FieldsDialog(title, {field: value}, lambda values: session.send(command(values[field])), hint)
    session.screen.app.push_screen(dialog)


HANDLERS: dict[str, Callable[[Session], None]] = {
    "undo": lambda session: session.send(Undo()),
    "redo": lambda session: session.send(Redo()),
    "note": note,
    "template": template,
    "ban_words": ban_words,
    "captions": captions,
    "names": names,
    "settings": settings,
}
