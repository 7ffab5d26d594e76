"""The lines at the top of the run screen."""

from rich.table import Table
from rich.text import Text
from textual.widgets import Static

from ipo_tui.prompts.figures import money, percent
from ipo_tui.run.records import PromptStatus, RunStatus
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import llm_reason
from ipo_tui.settings import STAGES
from ipo_tui.ui import look

_ROOM_FOR_THE_COUNT = 104  # columns, beside both figures; the next line has the images too
_STATUS = {
    RunStatus.PAUSED: ("‖ paused", look.WARN),
    RunStatus.FINISHED: ("■ finished", look.ACCENT),
    RunStatus.FAILED: ("✗ failed", look.BAD),
    RunStatus.INTERRUPTED: ("✗ interrupted", look.BAD),
}
_STAGES = {
    "seeds": "library of templates",
    "feedback": "LLM with feedback",
    "edits": "word edits",
    "ensemble": "ensemble",
    "sentences": "class sentences",
}


class Header(Static):
    """The run and its standing; its figures; its model, data and cost; the LLM, if `auto` chose it."""

    def show(
        self, name: str, state: RunState, status: RunStatus, memory: int | None = None, instead: str = ""
    ) -> None:
        """`instead` stands in for an estimate that is out of date or not yet made."""
        settings, selection, usage = state.settings, state.selection, state.usage
        mode = _STATUS.get(status, ("▶ auto" if state.run.auto else "▶ stepping", look.GOOD))
        looping = bool(state.steps) or settings.llm != "none"
        standing = Text.assemble(f"step {len(state.steps)}/{settings.steps}  " * looping, mode)
        device = state.context.device if state.context else ""
        device += f" {memory / 2**30:.1f} GB" if memory else ""
        classes = f"{len(selection.classes)} classes, none novel"
        if selection.novel:
            classes = f"{len(selection.base)} base + {len(selection.novel)} novel"
        shots = f"{settings.shots} shot{'s' * (settings.shots != 1)}"
        if settings.shots == "all":
            shots = f"{len(selection.train):,} images"
        if state.created.selection.unlabelled:
            shots = f"{len(selection.train):,} labelled, {len(selection.unlabelled):,} not"
        facts = " · ".join(filter(None, (classes, shots, device, settings.model.rsplit("/", 1)[-1])))
        cost = f"{usage.tokens:,} tokens" + ("" if usage.usd is None else f" {money(usage.usd)}")
        cost += f" of {settings.budget}".removesuffix(" tokens") if settings.budget else ""
        cost += " (estimated)" * usage.estimated
        roomy = state.estimate.words_alone is None or self.app.size.width >= _ROOM_FOR_THE_COUNT
        rows = [
            (look.line(name, "bold"), standing),
            (Text(instead, look.DIM) if instead else look.estimate(state, roomy), _training(state)),
            (look.line(facts, look.DIM), Text(cost, look.DIM)),
        ]
        if reason := llm_reason(state):
            rows.append((look.line(f"LLM {settings.llm.rsplit('/', 1)[-1]}: {reason}", look.DIM), Text()))
        self.styles.height = len(rows)
        self.update(_spread(*rows), layout=False)


class StatusLine(Static):
    """What is going on, or why nothing is."""

    def show(self, text: Text) -> None:
        if text != self.content:
            self.update(text)


def standing_by(state: RunState, keys: dict[str, str]) -> Text:
    if state.request:
        hint = "Waiting for a reply: {copy_request} copies the request; paste the LLM's answer here"
        return look.line(hint.format_map(keys), look.WARN)
    if reason := state.run.reason:
        finished = state.run.status is RunStatus.FINISHED
        return look.line(
            f"Finished: {reason}." if finished else reason, look.ACCENT if finished else look.BAD
        )
    if pending := len(state.having(PromptStatus.PENDING)):
        hint = "{accept} accepts, {reject} rejects, {edit} edits; {step} accepts the rest and steps"
        return look.line(f"{pending} to review: {hint.format_map(keys)}", look.WARN)
    if state.run.status is RunStatus.RUNNING:
        return Text(stage_of(state).removesuffix(": "), "bold")
    if not state.selection.train:
        return look.line("No image has a label yet; {label} opens the queue".format_map(keys), look.WARN)
    hint = "{step} takes a step, {run} keeps stepping, " * (state.settings.llm != "none")
    hint = hint or "{run} searches for templates and sentences, " * (state.settings.strategy == "full")
    return look.line(f"Ready: {hint}{{inject}} adds a prompt of your own".format_map(keys), look.DIM)


def stage_of(state: RunState) -> str:
    """What a running run is at, to stand before the worker's own words."""
    if state.run.status is not RunStatus.RUNNING:
        return ""
    from ipo_tui.search.strategy import next_move  # with the stages, which would slow the first frame

    move = next_move(state)
    if move not in STAGES:
        return f"Step {state.steps_done + 1}: "
    if "seeds" not in state.stages and move == "sentences":  # ahead of the templates
        return "Describing the classes: "
    return f"Stage {STAGES.index(move) + 1}/{len(STAGES)}, {_STAGES[move]}: "


def _training(state: RunState) -> Text:
    scores, metric = state.current_scores, state.created.settings.metric
    if not (state.best and state.seed and state.seed.id in scores and scores[state.best.id].images):
        return Text("")
    best, seed = (scores[each.id].objective(metric) for each in (state.best, state.seed))
    words = scores[state.best.id].words_only
    beside = Text(f"words {percent(words.objective(metric))}") if words else look.change(best - seed)
    return Text.assemble(f"train {percent(best)} (", beside, ")")


def _spread(*rows: tuple[Text, Text]) -> Table:
    outer = Table.grid(expand=True)
    for left, right in rows:
        grid = Table.grid(expand=True, padding=(0, 1))
        grid.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
        grid.add_column(justify="right", no_wrap=True)
        grid.add_row(left, right)
        outer.add_row(grid)
    return outer
