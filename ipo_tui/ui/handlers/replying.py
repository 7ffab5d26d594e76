"""With `--llm manual`: copy the request, and take the reply."""

from collections.abc import Callable

from ipo_tui.errors import UserError
from ipo_tui.operations.search import Respond
from ipo_tui.run.summary import request_row
from ipo_tui.search.replies import checked_reply
from ipo_tui.ui.dialogs.long_text import LongTextDialog
from ipo_tui.ui.look import tell
from ipo_tui.ui.session import Session


def copy_request(session: Session) -> None:
    if session.state.request is None:
        raise UserError("No request is waiting.")
    session.screen.app.copy_to_clipboard(session.state.request[1].text)
    files = request_row(session.link.folder.name, session.state)
    attach = " Attach the pictures that pane 1 lists." if files and files["images"] else ""
    tell(session.screen, f"Copied.{attach} In tmux this needs `set -g set-clipboard on`.")


def take_reply(session: Session, text: str) -> None:
    session.send(Respond(checked_reply(session.state, text)))


def write_reply(session: Session) -> None:
    hint = "What the LLM answered, with each text between <INS> and </INS>."
    session.screen.app.push_screen(
        LongTextDialog("The reply", "", lambda text: take_reply(session, text), hint)
    )


HANDLERS: dict[str, Callable[[Session], None]] = {"copy_request": copy_request, "write_reply": write_reply}
