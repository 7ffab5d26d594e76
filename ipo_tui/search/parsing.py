"""The candidates in an LLM's reply."""

import re
from dataclasses import dataclass

from ipo_tui.prompts.protocols import Reply
from ipo_tui.prompts.text import mend

_THOUGHT = re.compile(r"<(think(?:ing)?)>.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)
# Some servers put the opening tag in the chat template, so only the closing one comes back.
_THOUGHT_END = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_TAGGED = re.compile(r"<\s*INS\s*>(.*?)(?:(<\s*/\s*INS\s*>)|(?=<\s*INS\s*>)|(\Z))", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Parsed:
    text: str
    problem: str | None = None


def parse_reply(reply: Reply) -> list[Parsed]:
    if reply.refused:
        return []
    answer = _THOUGHT_END.split(_THOUGHT.sub("", reply.text))[-1]
    found = []
    for match in _TAGGED.finditer(answer):
        unclosed = "cut off" if match[3] is not None else "no closing tag"
        found.append(Parsed(mend(match[1]), None if match[2] else unclosed))
    return found
