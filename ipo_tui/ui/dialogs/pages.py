"""Pages of text about a run: a prompt's details, the data and the cost, and the keys."""

from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.screen import Screen

from ipo_tui.data.summary import summarize
from ipo_tui.prompts.figures import accuracy_name, estimate_sentence, money, percent
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.summary import result_lines, shortcut_warnings
from ipo_tui.ui import look
from ipo_tui.ui.actions import GROUPS
from ipo_tui.ui.dialogs.reading import Page
from ipo_tui.ui.widgets.key_bar import bound_actions


def details_page(state: RunState, candidate: Candidate) -> Page:
    parts: list[Text | str] = [*result_lines(state, candidate), ""]
    score = state.current_scores.get(candidate.id)
    for split, each in (("training", score), ("validation", score and score.val)):
        if each and each.images:
            figures = f"{accuracy_name(state.settings.metric)} {percent(each.accuracy)}"
            figures += f", balanced {percent(each.balanced)}, loss {each.loss:.3f}"
            parts.append(f"{figures}, on {each.images} {split} images")
    if made := state.estimated_for(candidate.prompt_set, state.uses_examples):
        parts.append(estimate_sentence(made.estimate, state.settings.metric))
    if candidate.proposal.score and not score:
        parts.append("Not scored again since the data, the names or the model changed; accept it to do so.")
    parts += [f"Status: {state.status_of(candidate)}", "", Text("Where it came from", "bold")]
    source: Candidate | None = candidate
    while source:
        parts.append(
            Text.assemble((f"{_origin(state, source)}: ", look.DIM), look.prompt(source.prompt_set.text))
        )
        last, parents = source, source.proposal.parents
        source = state.candidates[parents[0]] if parents else None
    if last.proposal.reply is not None:
        parts.append(Text("The LLM had been shown, best first:", look.DIM))
        parts += [
            f"  {state.candidates[id_].prompt_set.text}" for id_ in state.steps[last.step - 1].asked.shown
        ]
    return Page("Prompt", look.lines(*parts))


def _origin(state: RunState, candidate: Candidate) -> str:
    proposal = candidate.proposal
    who = proposal.origin if proposal.reply is None else state.steps[candidate.step - 1].asked.llm
    how = proposal.reason or ("edited from the next" if proposal.parents else None)
    return look.line(f"step {candidate.step}, {who}" + (f", {how}" if how else "")).plain


def data_page(state: RunState) -> Page:
    steering = state.steering
    settings = {
        **vars(state.settings),
        "forked from": state.forked_from,
        "note": steering.note,
        "banned words": ", ".join(steering.banned_words),
    }
    steps = [(f"step {step.number}", step.usage) for step in state.steps]
    costs = (
        f"{name:>9} {usage.input_tokens:>9,} in {usage.output_tokens:>7,} out"
        + ("" if usage.usd is None else f"  {money(usage.usd)}")
        + " (estimated)" * usage.estimated
        for name, usage in [*steps, ("in all", state.usage)]
    )
    return Page(
        "Data, settings and cost",
        look.lines(
            *(look.prose(f"Warning: {each}", look.WARN) for each in shortcut_warnings(state)),
            estimate_sentence(state.estimate, state.settings.metric),
            *summarize(state.selection),
            f"Prompts tried on the test images: {len(state.tested)}",
            Text("\nSettings", "bold"),
            *(f"{name:>12}  {value}" for name, value in settings.items() if value not in (None, "")),
            Text("\nTokens; the total includes captions and stages", "bold"),
            *costs,
        ),
    )


def help_page(screen: Screen[Any], also: str = "") -> Page:
    """The screen's own keys, and those of the group `also`, which only one of its panes has."""
    keys = {action.id: action.keys.replace("slash", "/") for action in GROUPS.get(also, ())}
    keys |= {each.action.id: each.key for each in bound_actions(screen)}
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", style=f"bold {look.WARN}", no_wrap=True)
    for title, group in GROUPS.items():
        if shown := [action for action in group if action.id in keys]:
            table.add_row("", Text(title, "bold underline"))
            for action in shown:
                table.add_row(Text(keys[action.id]), Text.assemble(action.help, (f"  {action.id}", look.DIM)))
    legend = Text("  ").join(Text.assemble(sign, f" {status}") for status, sign in look.SIGNS.items())
    rebind = 'To rebind a key, put its grey name in keys.toml in your IPO_TUI_HOME, as in: accept = "y"'
    return Page("Keys", Group(table, "", legend, Text("★ the run's result"), Text(rebind, look.DIM)))
