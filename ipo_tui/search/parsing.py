"""The candidates in an LLM's reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ipo_tui.prompts.protocols import Reply
from ipo_tui.prompts.text import mend, one_line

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
