"""An LLM's reply: the candidates in it, and one that a person brings for `--llm manual`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import CLOSE, OPEN, Reply
from ipo_tui.prompts.text import mend, one_line
from ipo_tui.run.state import RunState

_TAGGED = re.compile(r"<\s*INS\s*>(.*?)(?:(<\s*/\s*INS\s*>)|(?=<\s*INS\s*>)|(\Z))", re.IGNORECASE | re.DOTALL)
_DESCRIPTION = re.compile(
    r"(?:(?:[Cc]lass )?(\d{1,4})(?: ?: ?|[.)] )|A picture of .*? shows )?(.*?\w.*?)[. ]*"
)


@dataclass(frozen=True)
class Parsed:
    text: str
    problem: str | None = None


def parse_reply(reply: Reply) -> list[Parsed]:
    if reply.refused:
        return []
    found = []
    for match in _TAGGED.finditer(reply.answer):
        unclosed = "cut off" if match[3] is not None else "no closing tag"
        found.append(Parsed(mend(match[1]), None if match[2] else unclosed))
    return found


def lead_in(name: str) -> str:
    """How a small model's description of a class is begun for it. It is no part of the phrase."""
    return f"A picture of {one_line(name)} shows"


def parse_descriptions(reply: Reply, about: Sequence[str]) -> list[tuple[str, str]]:
    """Labels with their phrases. Where the question was about several classes, each phrase has its number."""
    found = []
    for each in parse_reply(reply):
        parts = _DESCRIPTION.fullmatch(each.text)
        place = int(parts[1] or 0) - 1 if parts and len(about) > 1 else 0
        if parts and not each.problem and 0 <= place < len(about):
            found.append((about[place], parts[2]))
    return found


MAX_CHARACTERS = 200_000


def checked_reply(state: RunState, text: str) -> str:
    """The text with plain line ends. Raises `UserError` if it is no reply to the waiting request."""
    if state.request is None:
        manual = state.settings.llm == "manual"
        advice = "take a step, or resume it" if manual else "only a run with --llm manual takes replies"
        raise UserError(f"This run waits for no reply; {advice}.")
    _, request = state.request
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
    return text
