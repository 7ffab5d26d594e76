"""The meta-prompt exactly as it was sent, the raw reply, and the meta-prompt to come."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from ipo_tui.data.spelling import counted
from ipo_tui.data.summary import summarize
from ipo_tui.prompts.figures import money
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import Json
from ipo_tui.search.meta_prompt import render
from ipo_tui.ui import look

SENT, REPLY, NEXT = range(3)


class MetaPane(VerticalScroll):
    ALLOW_MAXIMIZE = True
    FOOTER = ("reply", "zoom", "note", "template", "captions")

    def __init__(self, preface: Sequence[str] = ()) -> None:
        super().__init__(classes="pane")
        self.view = SENT
        self.request_files: Json | None = None
        self.preface = preface
        self._body = Static()

    def compose(self) -> ComposeResult:
        yield self._body

    def cycle(self, state: RunState) -> None:
        self.view = (self.view + 1) % 3
        if self.view == REPLY and not state.steps:
            self.view = NEXT
        self.show(state)
        self.scroll_home(animate=False)

    def show(self, state: RunState) -> None:
        step = state.steps[-1] if state.steps else None
        cost = ""
        if self.view == NEXT:
            title, text = "Next meta-prompt", render(state).text
        elif self.view == SENT and state.request:
            files = (
                [*self.request_files["images"], self.request_files["text"], ""] if self.request_files else []
            )
            title, text = "Request", "\n".join([*files, state.request[1].text])
        elif step is None:
            # Below the classes, a warning would be out of sight.
            lines = sorted(summarize(state.selection), key=lambda line: not line.startswith("Warning:"))
            title, text = "Data", "\n".join([*self.preface, *lines])
        else:
            title, text = f"Meta-prompt · step {step.number}", step.asked.text
            title += f" · {counted(len(step.asked.sheets), 'picture')}" * bool(step.asked.sheets)
            if self.view == REPLY:
                title = f"Raw reply · step {step.number}"
                text = "\n".join(each.reply.text for each in step.replies) or "No reply yet."
            usage = step.usage
            cost = f"{usage.input_tokens:,} in, {usage.output_tokens:,} out" if usage.tokens else ""
            cost += "" if usage.usd is None else f", {money(usage.usd)}"
            cost += " (estimated)" * usage.estimated
        self.border_title, self.border_subtitle = Text(f"1 {title}"), Text(cost)
        if (drawn := look.prose(text)) != self._body.content:
            self._body.update(drawn)
