"""The two lines at the top of the run screen, and the page about the run's data, settings and cost."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text

from ipo_tui.data.summary import summarize
from ipo_tui.prompts.figures import estimate_sentence, money, percent
from ipo_tui.run.creation import disclosures
from ipo_tui.run.records import RunStatus
from ipo_tui.run.state import FIRST_FIGURE, RunState, Usage
from ipo_tui.run.summary import llm_reason
from ipo_tui.ui import look
from ipo_tui.ui.dialogs import Page
from ipo_tui.ui.session import UNLIKE_THE_PAPER, Session

_INTERVAL = re.compile(r" \(\d+–\d+\)")
_STATUS = {
    RunStatus.PAUSED: ("‖ paused", look.WARN),
    RunStatus.FINISHED: ("■ finished", look.ACCENT),
    RunStatus.FAILED: ("✗ failed", look.BAD),
    RunStatus.INTERRUPTED: ("✗ interrupted", look.BAD),
}


def standing(session: Session) -> Text:
    """What a live run is at."""
    run = session.state.run
    status = RunStatus.INTERRUPTED if run.status is RunStatus.RUNNING and not session.running else run.status
    return Text(*_STATUS.get(status, ("▶ running" if run.auto else "▶ stepping", look.GOOD)))


def title_line(session: Session, mode: Text, figures: Text, width: int) -> Text:
    """The run and its state, and then its figures. The model is named where there is room."""
    state, settings = session.state, session.facts.settings
    step = f"step {len(state.steps)} " if state.steps else ""
    rest = Text.assemble((" · ", look.DIM), step, mode)
    if len(session.name) + rest.cell_len + 2 + figures.cell_len > width:  # the interval gives way first
        figures = Text().join(
            figures.divide([x for y in _INTERVAL.finditer(figures.plain) for x in y.span()])[::2]
        )
    room = width - figures.cell_len - 2
    name = Text(look.shortened(session.name, max(room - rest.cell_len, 8)), "bold")
    models = [settings.model, *([settings.llm] if settings.llm != "none" else [])]
    for each in models:
        part = Text(f" · {look.line(each.rsplit('/', 1)[-1])}", look.DIM)
        if name.cell_len + part.cell_len + rest.cell_len <= room:
            name = Text.assemble(name, part)
    return look.spread(Text.assemble(name, rest), figures, width)


def figures_of(session: Session) -> tuple[Text, str]:
    """The result's two figures with their trend, and which images they are of."""
    state, facts = session.state, session.facts
    estimate, metric = state.estimate, facts.settings.metric
    past = [x.estimate for x in state.estimates.values() if x.context != FIRST_FIGURE and x.estimate.accuracy]
    parts, notes = list[Text](), list[str]()

    def add(name: str, value: float, before: Sequence[float], interval: str = "") -> None:
        history = [*before] if before and before[-1] == value else [*before, value]
        parts.append(
            Text.assemble(
                (f"{name} ", look.DIM), (percent(value), "bold"), (interval, look.DIM), look.trend(history, 4)
            )
        )

    score = state.current_scores.get(facts.best.id) if facts.best else None
    if estimate.words_alone is not None:
        add("words", estimate.words_alone, [x.words_alone or x.accuracy or 0 for x in past])
    elif score and score.images:
        add("train", score.objective(metric), best_by_step(state))
    if estimate.accuracy is not None:
        alone, interval = estimate.words_alone is None, f" ({estimate.low:.0f}–{estimate.high:.0f})"
        before = [x.accuracy or 0 for x in past if (x.words_alone is None) == alone]
        add("estimate" if alone else "with examples", estimate.accuracy, before, interval)
        kind = "validation" if estimate.method == "validation" else "cross-validated"
        notes.append(f"% of {estimate.images:,} {kind} images")
    elif parts:
        notes.append(f"on {len(state.selection.train):,} training images")
    if state.usage.tokens:
        notes.insert(
            0, f"{state.usage.tokens:,} tokens" if state.usage.usd is None else money(state.usage.usd)
        )
    return Text("  ").join(parts), " · ".join(notes)


def best_by_step(state: RunState) -> list[float]:
    """The best training score that the memory held by the end of each step."""
    best: list[float] = []
    for candidate in state.memory:  # best first, so each covers the steps before its betters came
        until, score = len(state.steps) + 1 - len(best), state.current_scores[candidate.id]
        best[:0] = [score.objective(state.created.settings.metric)] * (until - candidate.step)
        if candidate.step == 0:
            break
    return best


def data_page(session: Session) -> Page:
    state, facts = session.state, session.facts
    estimate = estimate_sentence(state.estimate, facts.settings.metric)
    tried = f"Prompts tried on the test images: {len(state.tested)}"
    pages: dict[str, list[Text | str]] = {}
    if facts.warnings:
        pages["Warnings"] = [part for each in facts.warnings for part in (look.line(each), Text())]
    pages["Data"] = [estimate, tried, "", *summarize(replace(facts.selection, warnings=()))]
    if departures := [each for each in facts.selection.warnings if each.startswith(UNLIKE_THE_PAPER)]:
        pages["Unlike the paper"] = [
            look.sentence(each.removeprefix(UNLIKE_THE_PAPER)) for each in departures
        ]
    beat, steering = session.heartbeat, state.steering
    settings = {
        **vars(facts.settings),
        "why this LLM": llm_reason(state),
        "scoring on": state.context and state.context.device,
        "memory": beat and beat.memory and f"{beat.memory / 2**30:.1f} GB",
        "forked from": state.forked_from,
        "note": steering.note,
        "banned words": ", ".join(steering.banned_words),
    }
    pages["Settings"] = [
        *(look.prose(each, look.WARN) for each in disclosures(facts.settings) if session.live),
        *(
            Text.assemble((f"{name:>12}  ", look.DIM), look.line(str(x)))
            for name, x in settings.items()
            if x not in (None, "")
        ),
    ]
    if state.usage.tokens:
        steps = (_cost(f"step {step.number}", step.usage) for step in state.steps)
        pages["Cost"] = [
            _cost("in all", state.usage),
            Text("The total includes captions and stages.", look.DIM),
            *steps,
        ]
    return Page(pages)


def _cost(name: str, usage: Usage) -> str:
    text = f"{name:>9} {usage.input_tokens:>9,} tokens in {usage.output_tokens:>7,} out"
    return (
        text
        + ("" if usage.usd is None else f"  {money(usage.usd)}")
        + (" (estimated)" if usage.estimated else "")
    )
