"""Open the labelling queue, and take in more images."""

from collections.abc import Callable
from functools import partial

from ipo_tui.errors import UserError
from ipo_tui.operations.data import Add
from ipo_tui.paths import typed_path
from ipo_tui.ui.dialogs.fields import FieldsDialog
from ipo_tui.ui.dialogs.queue import QueueDialog
from ipo_tui.ui.look import tell
from ipo_tui.ui.session import Ended, Session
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
        path = str(typed_path(values["folder"].strip()))
        owner, classes = (values.get(name, "").strip() or None for name in ("label", "classes"))

        def added(ended: Ended) -> None:
            if ended.error:
                ask(values, UserError(ended.error))
                return
            session.report(ended)
            for note in ended.result.notes:
                tell(session.screen, note)
            if session.state.selection.to_review:
                session.screen.app.push_screen(QueueDialog(session, path if review else None))

        session.send(Add(path, owner, classes and str(typed_path(classes)), review), added)

    def ask(values: dict[str, str], error: UserError | None = None) -> None:
        session.screen.app.push_screen(FieldsDialog(title, values, apply, hints, check, error))

    ask(dict.fromkeys(hints, ""))


HANDLERS: dict[str, Callable[[Session], None]] = {
    "label": label,
    "add": partial(take_in, False),
    "review": partial(take_in, True),
}
