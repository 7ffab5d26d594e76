"""Accept, reject, write, pin and ban prompts."""

from collections.abc import Callable
from functools import partial

from ipo_tui.errors import UserError
from ipo_tui.operations.prompts import Ban, Choose, Judge, Pin, Submit
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.records import PromptStatus
from ipo_tui.ui.dialogs.editor import Editor
from ipo_tui.ui.dialogs.sentences import SentencesDialog
from ipo_tui.ui.look import tell
from ipo_tui.ui.panes.prompts import CandidatesPane
from ipo_tui.ui.session import Ended, Session


def judge(accept: bool, session: Session) -> None:
    candidate = session.scored_candidate
    if accept and session.state.status_of(candidate) is PromptStatus.BANNED:
        raise UserError("That prompt is banned, or holds a banned word; lift the ban first.")
    verdict = Judge(accept=(candidate.id,)) if accept else Judge(reject=(candidate.id,))
    session.send(verdict, partial(_quietly, session))
    if isinstance(pane := session.screen.focused, CandidatesPane):
        pane.to_next_pending()


def accept_all(session: Session) -> None:
    if not (pending := session.state.having(PromptStatus.PENDING)):
        raise UserError("No candidate is pending.")
    session.send(Judge(accept=tuple(each.id for each in pending)))


def edit(session: Session) -> None:
    candidate = session.candidate
    if candidate.prompt_set.is_single:
        submit = partial(_submit, session, candidate.id)
        session.screen.app.push_screen(Editor(session, "Edit", candidate.prompt_set.text, submit))
    else:
        sentences(session)


def inject(session: Session) -> None:
    session.screen.app.push_screen(Editor(session, "Inject a prompt", "", partial(_submit, session, None)))


def sentences(session: Session) -> None:
    session.screen.app.push_screen(SentencesDialog(session, session.scored_candidate))


def pin(session: Session) -> None:
    id_ = session.scored_candidate.id
    session.send(Pin(id_, id_ not in session.state.steering.pins))


def ban(session: Session) -> None:
    id_ = session.scored_candidate.id
    session.send(Ban(id_, id_ not in session.state.steering.bans))


def _submit(session: Session, parent: int | None, prompt_set: PromptSet) -> None:
    def served(ack: Ended) -> None:
        session.report(ack)
        for added in filter(None, map(session.state.candidates.get, ack.records)):
            if added.proposal.status is PromptStatus.INVALID:
                tell(session.screen, f"Not added: {added.proposal.reason}. You can edit it.", error=True)

    session.send(Submit((prompt_set,), parent), served)
    if session.doing:
        tell(session.screen, "Stored. It is scored as soon as the model is free.")


def _quietly(session: Session, ack: Ended) -> None:
    if ack.error:
        tell(session.screen, ack.error, error=True)


HANDLERS: dict[str, Callable[[Session], None]] = {
    "accept": partial(judge, True),
    "reject": partial(judge, False),
    "accept_all": accept_all,
    "edit": edit,
    "inject": inject,
    "sentences": sentences,
    "pin": pin,
    "ban": ban,
    "choose": lambda session: session.send(Choose(session.scored_candidate.id)),
}
