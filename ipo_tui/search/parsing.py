"""The candidates in an LLM's reply."""

import re
from dataclasses import dataclass

from ipo_tui.prompts.protocols import Reply
from ipo_tui.prompts.text import mend

_TAGGED = re.compile(r"<\s*INS\s*>(.*?)(?:(<\s*/\s*INS\s*>)|(?=<\s*INS\s*>)|(\Z))", re.IGNORECASE | re.DOTALL)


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
