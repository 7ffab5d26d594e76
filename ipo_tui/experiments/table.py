"""A sweep's results as one table: mean and spread over seeds, for each set and over the sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from ipo_tui.analysis.evaluation import harmonic_mean
from ipo_tui.experiments.jobs import JobResult, Measured
from ipo_tui.experiments.plan import Planned, Sweep
from ipo_tui.export.markdown import literal, markdown_table
from ipo_tui.export.tables import csv_text
from ipo_tui.prompts.figures import accuracy_name
from ipo_tui.prompts.text import one_line
from ipo_tui.run.options import departures
from ipo_tui.run.short_paths import PATH_SETTINGS, short_message

MEASURES = ("base", "novel", "h")

_Key = tuple[str, bool]  # a method, and whether it is quoted
_BySeed = dict[int | None, Measured]
_Results = Sequence[tuple[Planned, str, JobResult]]  # each with its job and its set

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "–": "--"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # or the `\\` that ends the line above would take them
)


@dataclass(frozen=True)
class Spread:
    mean: float
    sd: float | None  # the sample standard deviation over seeds


@dataclass(frozen=True)
class Row:
    set: str | None  # None is the mean over the sets; in a transfer, over the targets
    method: str
    quoted: bool
    seeds: tuple[int, ...]
    base: Spread | None
    novel: Spread | None
    h: Spread | None


@dataclass(frozen=True)
class SweepTable:
    title: str
    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    measure: str = "accuracy"  # or mIoU
    holds_out: bool = False  # some set has novel classes, though perhaps no figure for them


def tabulate(sweep: Sweep) -> SweepTable:
    sets = sweep.file.sets
    results = [(each, name, result) for each in sweep.planned for name, result in each.results()]
    found: dict[str, dict[_Key, _BySeed]] = {name: {} for name in sets}
    sources: dict[_Key, str] = {}  # of the rows that were transferred
    for planned, name, result in sorted(results, key=lambda each: each[1] != each[0].sets[0]):  # own first
        source = planned.sets[0]
        for figures in result.rows:
            method = ", ".join(filter(None, (figures.method, planned.variant)))
            key = method if name == source else f"{method}, from {source}", False
            found[name].setdefault(key, {})[planned.job.settings.seed] = figures
            if name != source:
                sources[key] = source
    for each in sweep.quoted:
        found[each.set][each.figures.method, True] = {None: each.figures}
    rows = [_row(name, key, by_seed) for name in sets for key, by_seed in found[name].items()]
    for key in dict.fromkeys(key for name in sets for key in found[name]) if len(sets) > 1 else ():
        parts = [found[name].get(key, {}) for name in sets if name != sources.get(key, _only_source(sweep))]
        seeds = [seed for seed in parts[0] if all(seed in each for each in parts)]
        if seeds:
            rows.append(_row(None, key, {seed: _mean([each[seed] for each in parts]) for seed in seeds}))
    paths = [getattr(job.settings, name) or "" for job in sweep.jobs for name in PATH_SETTINGS]
    notes = tuple(dict.fromkeys(short_message(each, paths) for each in _notes(sweep, results)))
    holds_out = any(result.protocol.novel for _, _, result in results)
    return SweepTable(sweep.file.title, tuple(rows), notes, accuracy_name(sweep.metric), holds_out)


def _only_source(sweep: Sweep) -> str | None:
    """The set that results are transferred from, if there is just one. Means leave that set out."""
    sources = {each.sets[0] for each in sweep.planned if each.job.targets}
    return sources.pop() if len(sources) == 1 else None


def _mean(parts: Sequence[Measured]) -> Measured:
    """The mean figures.

    H is the harmonic mean of the mean base and novel accuracies, as in published tables.
    """
    columns = ([getattr(each, measure) for each in parts] for measure in MEASURES[:2])
    base, novel = (None if None in values else fmean(values) for values in columns)
    return Measured(
        "", "", base, novel, None if base is None or novel is None else harmonic_mean(base, novel)
    )


def _row(name: str | None, key: _Key, by_seed: _BySeed) -> Row:
    def spread(measure: str) -> Spread | None:
        values = [getattr(each, measure) for each in by_seed.values()]
        return None if None in values else Spread(fmean(values), stdev(values) if len(values) > 1 else None)

    return Row(name, *key, tuple(seed for seed in by_seed if seed is not None), *map(spread, MEASURES))


def _notes(sweep: Sweep, results: _Results) -> Iterator[str]:
    yield f"Test {accuracy_name(sweep.metric)} in percent: mean ± standard deviation over seeds."
    protocols = [(name, result.protocol) for _, name, result in results]
    if models := dict.fromkeys(f"{each.settings.model} in {each.model.precision}" for _, each in protocols):
        yield f"Scored with {', '.join(models)}."
    if source := _only_source(sweep):
        yield f"Means leave out {source}, the source of the transfer."
    elif any(job.targets for job in sweep.jobs):
        yield "The mean of a transferred result leaves out its source."
    chosen = (
        result.protocol.settings.llm
        for each, name, result in results
        if each.job.settings.llm == "auto" and name == each.sets[0]
    )
    if llms := dict.fromkeys(chosen):
        yield f"The default LLM was {' in some jobs, and '.join(llms)}."
    for name, protocol in protocols:
        if protocol.split_departure:
            yield f"Figures on {name} do not compare with published ones: {protocol.split_departure}."
        if len(protocol.novel) == 1 and sweep.metric != "miou":
            yield f"{name} has no novel figure: its one novel class has no other to be ranked against."
    searches = [job.settings for job in sweep.jobs if job.kind == "search"]
    if sweep.file.preset == "paper" and searches:
        lines = dict.fromkeys(line for each in searches for line in departures(each))
        yield f"Unlike the paper: {'; '.join(lines)}."
    for each in sweep.quoted:
        origin = f" from {each.source}" if each.source else ""
        yield f"{each.figures.method} is quoted{origin}, and was not run."
    if unfinished := sum(not job.finished for job in sweep.jobs):
        yield f"Jobs without a result: {unfinished} of {len(sweep.jobs)}."


def cells(table: SweepTable) -> list[list[str]]:
    """The header, then the rows. Where no set holds classes out, there is one figure."""
    halves = table.holds_out or any(row.novel for row in table.rows)
    measures = MEASURES if halves else MEASURES[:1]
    header = ["set", "method", "seeds", *(("base", "novel", "H") if halves else (table.measure,))]
    return [header] + [
        [_set(row), f"{row.method} (quoted)" if row.quoted else row.method, str(len(row.seeds) or "–")]
        + [_spelled(getattr(row, measure)) for measure in measures]
        for row in table.rows
    ]


def markdown(table: SweepTable) -> str:
    header, *rows = cells(table)
    title = [f"**{literal(table.title)}**"] if table.title else []
    notes = "\n".join(f"- {literal(note)}" for note in table.notes)
    return "\n\n".join([*title, markdown_table(header, rows), notes]) + "\n"


def csv(table: SweepTable) -> str:
    header = ["set", "method", "quoted", "seeds", *(x + end for x in MEASURES for end in ("", "_sd"))]
    rows = []
    for row in table.rows:
        spreads = (getattr(row, measure) for measure in MEASURES)
        figures = [x for each in spreads for x in ((each.mean, each.sd) if each else (None, None))]
        rounded = (None if each is None else round(each, 4) for each in figures)
        rows.append([_set(row), row.method, str(row.quoted).lower(), len(row.seeds), *rounded])
    return csv_text(header, rows)


def latex(table: SweepTable) -> str:
    """The table as a LaTeX float that needs no package."""
    header, *rows = ([one_line(cell).translate(_LATEX) for cell in row] for row in cells(table))
    caption = one_line(" ".join([table.title, *table.notes])).translate(_LATEX)
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    lines.append(rf"\begin{{tabular}}{{ll{'r' * (len(header) - 2)}}}")
    for above, row in zip([[""], header, *rows], [header, *rows], strict=False):
        if row[0] != above[0]:
            lines.append(r"\hline")
        lines.append(" & ".join(row) + r" \\")
    return "\n".join([*lines, r"\hline", r"\end{tabular}", r"\end{table}"]) + "\n"


def _set(row: Row) -> str:
    return "(mean)" if row.set is None else row.set


def _spelled(spread: Spread | None) -> str:
    if spread is None:
        return "–"
    return f"{spread.mean:.1f}" + ("" if spread.sd is None else f" ± {spread.sd:.1f}")
