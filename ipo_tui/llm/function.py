"""`--llm python:…`: the user's own function, from a request to the text of its reply."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ipo_tui.errors import UserError
from ipo_tui.llm.specs import redact
from ipo_tui.plugins import Plugin, blamed_on
from ipo_tui.prompts.protocols import Ask, Reply


@dataclass(frozen=True)
class FunctionLLM:
    spec: str
    load: Callable[[str], Plugin]

    def check(self) -> None:
        self.load(self.spec)

    def ask(self, ask: Ask) -> Iterator[Reply]:
        if ask.answered:
            return
        function = self.load(self.spec)
        with blamed_on(self.spec):
            text = function(ask)
        if not isinstance(text, str):
            raise UserError(f"{self.spec} returned {type(text).__name__}; return the reply's text.")
        yield Reply(0, redact(text))
