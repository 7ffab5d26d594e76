"""A run as a Markdown report."""

import re
from collections.abc import Iterable, Sequence

from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.exports.sentences import explained, fit_lines, shortcut_warnings
from ipo_tui.history.state import RunState
from ipo_tui.prompts.figures import METRIC_NAMES, percent
from ipo_tui.prompts.sets import SEED
from ipo_tui.prompts.text import one_line


def markdown_report(name: str, state: RunState) -> str:
    settings, selection, scores = state.settings, state.selection, state.current_scores
    facts = [
        ("Data", f"{selection.name}: {len(selection.base)} base and {len(selection.novel)} novel classes"),
        ("Model", f"{settings.model} in {settings.precision}"),
        ("Search", f"{settings.strategy}, {state.steps_done} steps with {settings.llm}"),
        ("Shots", f"{settings.shots}, seed {settings.seed}"),
        ("Tokens", f"{state.usage.tokens:,}" + " (estimated)" * state.usage.estimated),
    ]
    sections = [f"# {literal(name)}", markdown_table(("Setting", "Value"), facts)]
    if best := state.best:
        sections += ["## Result", "\n".join(f"- {literal(each)}" for each in best.prompt_set.templates)]
        names = {each.label: each.name for each in state.classes}
        rows = [
            (names.get(s.label, s.label), f"{s.weight:+.2f}", str(s), each.source, each.auroc_text)
            for each in explained(state, best)
            for s in [each.sentence]
        ]
        sections += [markdown_table(("Class", "Weight", "Sentence", "Source", "AUROC"), rows)] if rows else []
        sections += map(literal, fit_lines(state, best))
        sections += [f"**Warning:** {literal(each)}" for each in shortcut_warnings(state)]
    memory = (
        (percent(score.objective(settings.metric)), f"{score.loss:.2f}", each.origin, each.prompt_set.text)
        for each, score in ((each, scores[each.id]) for each in state.memory[:20])
    )
    sections += [
        f"## Best prompts, on {len(selection.train)} training images",
        markdown_table(
            (METRIC_NAMES[settings.metric].capitalize().replace("Miou", "mIoU"), "Loss", "Origin", "Prompt"),
            memory,
        ),
    ]
    return "\n\n".join([*sections, *_on_test(state)]) + "\n"


def _on_test(state: RunState) -> list[str]:
    """The seed's and the result's figures, unless a class has been reworded since they were taken."""
    current = (record.event for record in state.findings if record.seq > state.context_at)
    latest = {row.key: row for test in current if isinstance(test, Evaluated) for row in test.rows}
    result = (state.result or SEED).key
    rows = [latest[key] for key in dict.fromkeys([SEED.key, result]) if key in latest]
    figures = ((*map(percent, row.columns), name) for each in rows for row, name in each.lines)
    return [
        f"## On {len(state.selection.test)} test images" + ", as mIoU" * (state.settings.metric == "miou"),
        *[markdown_table(("Base", "Novel", "H", "All classes", "Balanced", "Prompt"), figures)] * bool(rows),
        *["The result has no test figures; `ipo-tui eval --run` takes them."] * (result not in latest),
        f"Prompts tried on the test images: {len(state.tested)}.",
    ]


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([literal(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def literal(text: str) -> str:
    """Escapes inline markup anywhere, and whatever would begin a heading or a list."""
    text = re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", one_line(text))
    return re.sub(r"^(\d*)([-+.)])(?=\s)", r"\1\\\2", text)
