"""Steer the LLM: the note, banned words, the template, captions, class names and settings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rich.text import Text

from ipo_tui.llm.specs import check_spec
from ipo_tui.run.commands import Ack, Command, Redo, Undo
from ipo_tui.run.creation import check_budget, what_is_sent
from ipo_tui.run.options import as_text, refuse_without_effect, with_options
from ipo_tui.run.steering import Noted, Recaptioned, Templated, Tuned, WordsBanned
from ipo_tui.search.meta_prompt import PLACEHOLDERS, check_template
from ipo_tui.settings import HELP, Settings, is_service
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.fields import FieldsDialog
from ipo_tui.ui.dialogs.long_text import LongTextDialog
from ipo_tui.ui.dialogs.reading import Picker
from ipo_tui.ui.dialogs.rewording import names_dialog
from ipo_tui.ui.session import Session
from ipo_tui.vision.specs import absolute_model


def note(session: Session) -> None:
    hint = "It stands in every meta-prompt from now on. Empty removes it."
    dialog = LongTextDialog(
        "A note to the LLM", session.state.steering.note, lambda t: session.send(Noted(t)), hint
    )
    session.screen.app.push_screen(dialog)


def template(session: Session) -> None:
    def apply(text: str) -> None:
        check_template(text)
        session.send(Templated(text))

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
        lambda text: WordsBanned(tuple(text.split(","))),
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
        _ask(session, item[0], "caption", item[1], lambda text: Recaptioned(item[0], text), hint)

    session.screen.app.push_screen(Picker("Captions of the training images", items, draw, pick))


def names(session: Session) -> None:
    session.screen.app.push_screen(names_dialog(session))


def settings(
    session: Session, title: str = "Settings", first: str = "llm", then: Command | None = None
) -> None:
    current = session.state.settings
    shown = {name: as_text(getattr(current, name)) for name in (first, *vars(Tuned.of(current)))}

    def read(values: dict[str, str]) -> Settings:
        given = {name: text for name, text in values.items() if text != shown[name]}
        refuse_without_effect(changed := with_options(current, given), given)
        if changed.llm != current.llm:
            check_spec(changed.llm)
        if changed.model != current.model:
            changed = replace(changed, model=absolute_model(changed.model))
        check_budget(changed)
        return changed

    def apply(values: dict[str, str]) -> None:
        changed = read(values)

        def served(ack: Ack) -> None:
            sent = is_service(changed.llm) and changed.llm != current.llm
            session.report(
                replace(ack, message=f"Prompts and scores now go to {changed.llm}.") if sent else ack
            )
            if then and not ack.error:
                session.send(then)

        # Prompts and scores are what one names an LLM for. Images and novel names need a word first.
        sent = what_is_sent(changed)
        private = changed.pictures_in_meta_prompt or changed.strategy == "full"
        session.once_agreed(sent if private else (), partial(session.send, Tuned.of(changed), served))

    hints = {name: HELP[name] for name in shown}
    session.screen.app.push_screen(FieldsDialog(title, shown, apply, hints, read))


def _ask(
    session: Session, title: str, field: str, value: str, command: Callable[[str], Command], hint: str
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
