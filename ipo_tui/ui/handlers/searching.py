"""Step, run, pause, and the stages."""

from collections.abc import Callable
from functools import partial

from ipo_tui.errors import UserError
from ipo_tui.operations.search import Go, Pause, Tune
from ipo_tui.run.creation import what_is_sent
from ipo_tui.run.records import RunStatus
from ipo_tui.search.stop_rules import why_finished, why_over_budget
from ipo_tui.settings import STAGES, is_service
from ipo_tui.ui.dialogs.reading import Question
from ipo_tui.ui.handlers.steering import settings
from ipo_tui.ui.session import Ended, Session


def step(session: Session) -> None:
    if _running(session):
        raise UserError("The run is already stepping.")
    if session.state.settings.llm == "none" and session.state.settings.strategy == "ipo":
        raise UserError("No LLM is set; inject a prompt of your own, or choose an LLM in the settings.")
    _once_pictures_are_settled(session, partial(session.send, Go(auto=False)))


def run(session: Session) -> None:
    state = session.state
    if _running(session):
        session.send(Pause())
    elif reason := why_over_budget(state):
        settings(session, reason, "budget", Go(auto=True))
    elif (reason := why_finished(state)) and (
        state.run.status is RunStatus.FINISHED or state.settings.strategy == "ipo"
    ):
        first = "llm" if state.settings.llm == "none" else "steps"
        settings(session, f"Finished: {reason}", first, Go(auto=True))
    else:
        _once_pictures_are_settled(session, partial(session.send, Go(auto=True)))


def stages(names: tuple[str, ...], session: Session) -> None:
    if _running(session):
        raise UserError("Pause the run first.")
    if names == ("feedback",) and session.state.settings.llm == "none":
        raise UserError("This stage needs an LLM; choose one in the settings.")
    sent = what_is_sent(session.state.settings, sentences="sentences" in names)
    session.once_agreed(sent, partial(session.send, Go(auto=False, stages=names)))


def _once_pictures_are_settled(session: Session, then: Callable[[], None]) -> None:
    """Asks once in a run whether its service may see training images."""
    settings = session.state.settings
    wanted = settings.strategy == "full" or settings.shots == 1
    if not (wanted and is_service(settings.llm) and settings.pictures == settings.captioner == "auto"):
        then()
        return

    def served(ack: Ended) -> None:
        if ack.error:
            session.report(ack)
        else:
            then()

    answers = {
        key: (text, partial(session.send, Tune.of(settings, {"pictures": value}), served))
        for key, text, value in (("y", "send images", "on"), ("n", "send text only", "off"))
    }
    text = f"{settings.llm} describes classes better when it sees a few training images. May they go to it?"
    session.screen.app.push_screen(Question("Images for the LLM", text, answers))


def _running(session: Session) -> bool:
    return session.state.run.status is RunStatus.RUNNING and not session.link.death


HANDLERS: dict[str, Callable[[Session], None]] = {
    "step": step,
    "run": run,
    "seeds": partial(stages, ("seeds",)),
    "feedback": partial(stages, ("feedback",)),
    "edits": partial(stages, ("edits",)),
    "ensemble": partial(stages, ("ensemble",)),
    "class_sentences": partial(stages, ("sentences",)),
    "all_stages": partial(stages, STAGES),
}
