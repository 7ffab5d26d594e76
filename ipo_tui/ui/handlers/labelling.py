"""Open the labelling queue, and take in more images."""

from collections.abc import Callable
from functools import partial

from ipo_tui.errors import UserError
from ipo_tui.paths import typed_path
from ipo_tui.prompts.protocols import Progress
from ipo_tui.run.additions import Addition, addition, commands_for
from ipo_tui.run.commands import Ack
from ipo_tui.ui.dialogs.adding import AdditionDialog
from ipo_tui.ui.dialogs.fields import FieldsDialog
from ipo_tui.ui.dialogs.queue import QueueDialog
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.key_bar import key_of

_TO_ADD = {
    "folder": "A folder of class folders, a manifest, a flat folder, or one image. It may hold new classes.",
    "label": "The class of all these images, old or new. Empty takes each image's class folder.",
    "classes": "Optional: a CSV file that names and describes the new classes.",
}
_TO_REVIEW = {
    "folder": "Each image comes up in the queue with its prediction on 1. Those you label are trained on."
}


def label(session: Session) -> None:
    selection = session.state.selection
    if not (selection.unlabelled or selection.to_review):
        raise UserError(f"Every image has a label. {key_of(session.screen, 'review')} reviews a folder.")
    session.screen.app.push_screen(QueueDialog(session))


def take_in(review: bool, session: Session) -> None:
    if session.state.selection.mask_indices:
        raise UserError("A segmentation run cannot grow; start one on all the data, with --from.")
    title, hints = ("Review a folder", _TO_REVIEW) if review else ("Add images", _TO_ADD)

    def check(values: dict[str, str]) -> None:
        if not values["folder"].strip():
            raise UserError("Give a folder.")

    def apply(values: dict[str, str]) -> None:
        state, path = session.state.copy(), typed_path(values["folder"].strip())
        owner, classes = (values.get(name, "").strip() or None for name in ("label", "classes"))

        def read(progress: Progress) -> Addition:
            return addition(state, path, owner, classes, review, progress)

        take = partial(_take, session, str(path) if review else None)
        session.screen.app.push_screen(AdditionDialog(title, state, read, take, partial(ask, values)))

    def ask(values: dict[str, str], error: UserError | None = None) -> None:
        session.screen.app.push_screen(FieldsDialog(title, values, apply, hints, check, error))

    ask(dict.fromkeys(hints, ""))


def _take(session: Session, under: str | None, found: Addition) -> None:
    def go_on(ack: Ack) -> None:
        if ack.error or not under:
            session.report(ack)
        if ack.error:
            return
        for command in commands[1:]:
            session.send(command)
        if under or found.added.to_review:
            session.screen.app.push_screen(QueueDialog(session, under))

    if not (commands := commands_for(found, session.state)):
        go_on(Ack())
    else:
        session.send(commands[0], go_on)


HANDLERS: dict[str, Callable[[Session], None]] = {
    "label": label,
    "add": partial(take_in, False),
    "review": partial(take_in, True),
}
