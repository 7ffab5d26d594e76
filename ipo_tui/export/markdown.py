"""A run as a Markdown report."""

import re
from collections.abc import Iterable, Sequence

from ipo_tui.prompts.figures import METRIC_NAMES, accuracy_name, estimate_sentence, percent
from ipo_tui.prompts.sets import SEED
from ipo_tui.prompts.text import one_line
from ipo_tui.run.short_paths import short_settings
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import asked_llms, explained, fit_lines, recorded_figures, shortcut_warnings


def markdown_report(name: str, state: RunState) -> str:
    settings, selection, scores = short_settings(state.settings), state.selection, state.current_scores
    tokens = f"{state.usage.tokens:,}"
    facts = [
        ("Data", f"{selection.name}: {len(selection.base)} base and {len(selection.novel)} novel classes"),
        ("Model", f"{settings.model} in {settings.precision}"),
        ("Search", f"{settings.strategy}, {state.steps_done} steps with {asked_llms(state) or 'no LLM'}"),
        ("Shots", f"{settings.shots}, seed {settings.seed}"),
        (
            "Images",
            f"{len(selection.train)} training, {len(selection.val)} validation, {len(selection.test)} test",
        ),
        ("Tokens", f"{tokens} (estimated)" if state.usage.estimated else tokens),
    ]
    sections = [f"# {literal(name)}", markdown_table(("Setting", "Value"), facts)]
    if best := state.best:
        sections += ["## Result", literal(estimate_sentence(state.estimate, settings.metric))]
        sections += ["\n".join(f"- {literal(each)}" for each in best.prompt_set.templates)]
        names = {each.label: each.name for each in state.classes}
        rows = [
            (names.get(s.label, s.label), f"{s.weight:+.2f}", str(s), each.source, each.auroc_text)
            for each in explained(state, best)
            for s in [each.sentence]
        ]
        if rows:
            sections.append(markdown_table(("Class", "Weight", "Sentence", "Source", "AUROC"), rows))
        sections += map(literal, fit_lines(state, best))
        sections += [f"**Warning:** {literal(each)}" for each in shortcut_warnings(state)]
    memory = (
        (percent(score.objective(settings.metric)), f"{score.loss:.2f}", each.origin, each.prompt_set.text)
        for each, score in ((each, scores[each.id]) for each in state.memory[:20])
    )
    sections += [
        f"## Best prompts, on {len(selection.train)} training images",
        markdown_table(
            (
                METRIC_NAMES[settings.metric].capitalize().replace("Miou", "mIoU").replace("Map", "mAP"),
                "Loss",
                "Origin",
                "Prompt",
            ),
            memory,
        ),
    ]
    return "\n\n".join([*sections, *_on_test(state)]) + "\n"


def _on_test(state: RunState) -> list[str]:
    """The seed's and the result's figures, unless the data has changed since they were taken."""
    if not state.selection.test:
        return []
    result = (state.result or SEED).key
    latest = {key: found for key in (SEED.key, result) if (found := recorded_figures(state, key))}
    rows = [row for row, _ in latest.values()]
    figures = ((*map(percent, row.columns), name) for each in rows for row, name in each.lines)
    measure = accuracy_name(state.settings.metric)
    sections = [f"## On {len(state.selection.test)} test images, as {measure}"]
    if rows:
        sections.append(markdown_table(("Base", "Novel", "H", "All classes", "Balanced", "Prompt"), figures))
    sections += dict.fromkeys(test.note for _, test in latest.values() if test.note)
    if result not in latest:
        sections.append("The result has no test figures; `ipo-tui eval --run` takes them.")
    return [*sections, f"Prompts tried on the test images: {len(state.tested)}."]


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([literal(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def literal(text: str) -> str:
    """Escapes inline markup anywhere, and whatever would begin a heading or a list."""
    text = re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", one_line(text))
    return re.sub(r"^(\d*)([-+.)])(?=\s)", r"\1\\\2", text)
