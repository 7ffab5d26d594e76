"""A reply that a person brings, for a run with `--llm manual`."""

from ipo_tui.errors import UserError
from ipo_tui.history.commands import Respond
from ipo_tui.history.events import Consulted, Event, Replied, RunStatus, StatusChanged
from ipo_tui.history.state import RunState
from ipo_tui.prompts.protocols import CLOSE, OPEN, Reply
from ipo_tui.prompts.text import one_line
from ipo_tui.search.parsing import parse_descriptions, parse_reply

MAX_CHARACTERS = 200_000


def response(state: RunState, text: str, auto: bool | None = None) -> Respond:
    """Raises `UserError` for what is no reply to the waiting request. None steps as the run did before."""
    if state.request is None:
        manual = state.settings.llm == "manual"
        advice = "take a step, or resume it" if manual else "only a run with --llm manual takes replies"
        raise UserError(f"This run waits for no reply; {advice}.")
    seq, request = state.request
    text = "\n".join(text.splitlines())  # a terminal pastes line ends as carriage returns
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"That is over {MAX_CHARACTERS:,} characters, too long for a reply.")
    if one_line(request.text) in one_line(text):
        raise UserError("That holds the request itself; give only what the LLM answered.")
    if not any(each.text for each in parse_reply(Reply(0, text))):
        raise UserError(
            f"That holds nothing between {OPEN} and {CLOSE}. A chat window may hide the tags; "
            "copy the reply with its own copy button."
        )
    if request.about and not parse_descriptions(Reply(0, text), request.about):
        raise UserError("No phrase there is whole and begins with its class's number, as the request asks.")
    return Respond(seq, text, request.auto if auto is None else auto)


def replied(respond: Respond, state: RunState) -> list[Event]:
    if state.request is None or state.request[0] != respond.request:
        raise UserError("That request is no longer open; the reply was not stored.")
    request, reply = state.request[1], Reply(0, respond.text)
    stored: Event = Replied(reply)
    if request.key:
        stored = Consulted(request.key, "manual", request.text, reply, None, request.sheets, request.about)
    return [stored, StatusChanged(RunStatus.RUNNING, auto=respond.auto)]
