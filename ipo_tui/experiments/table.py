"""A sweep's results as one table: mean and spread over seeds, for each set and over the sets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from statistics import fmean, stdev

from ipo_tui.analysis.evaluation import harmonic_mean
from ipo_tui.experiments.jobs import JobResult, Measured
from ipo_tui.experiments.paired import Gain, gains, mean_gains, p_value
from ipo_tui.experiments.plan import Planned, Sweep
from ipo_tui.export.markdown import literal, markdown_table
from ipo_tui.export.tables import csv_text
from ipo_tui.kinds import kind_of
from ipo_tui.prompts.figures import accuracy_name
from ipo_tui.prompts.text import one_line
from ipo_tui.run.options import departures
from ipo_tui.run.short_paths import PATH_SETTINGS, short_message

MEASURES = ("base", "novel", "h")
REFERENCE, SIGNIFICANT = "hand-written", 0.05
_PROMPTS_A_FLOAT = 24  # a float cannot break across pages

_Key = tuple[str, bool]  # a method, and whether it is quoted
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
    gain: float | None = None  # over the hand-written template
    p: float | None = None  # of that gain, in a paired test


@dataclass(frozen=True)
class Found:
    """The prompt that one search found."""

    set: str
    method: str
    seed: int
    prompt: str


@dataclass(frozen=True)
class _Trial:
    """One seed's figures, with the hand-written template's on the same images and model."""

    own: Measured
    reference: Measured | None = None
    gains: dict[str, Gain] = field(default_factory=dict)


_BySeed = dict[int | None, _Trial]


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
    prompts: tuple[Found, ...] = ()


def tabulate(sweep: Sweep) -> SweepTable:
    sets = sweep.file.sets
    results = [(each, name, result) for each in sweep.planned for name, result in each.results()]
    found: dict[str, dict[_Key, _BySeed]] = {name: {} for name in sets}
    sources: dict[_Key, str] = {}  # of the rows that were transferred
    references = {
        _conditions(name, result): each
        for _, name, result in results
        for each in result.rows
        if each.method == REFERENCE
    }
    prompts = []
    for planned, name, result in sorted(results, key=lambda each: each[1] != each[0].sets[0]):  # own first
        source = planned.sets[0]
        for figures in result.rows:
            method = ", ".join(filter(None, (figures.method, planned.variant)))
            key = method if name == source else f"{method}, from {source}", False
            reference = references.get(_conditions(name, result))
            compared = reference and figures.method != REFERENCE
            trial = _Trial(figures, reference, gains(figures, reference) if reference and compared else {})
            found[name].setdefault(key, {})[seed := planned.job.settings.seed] = trial
            if planned.job.kind == "search" and name == source and figures is result.rows[0]:
                prompts.append(Found(name, method, seed, figures.prompt))
            if name != source:
                sources[key] = source
    for each in sweep.quoted:
        found[each.set][each.figures.method, True] = {None: _Trial(each.figures)}
    rows = [_row(name, key, by_seed) for name in sets for key, by_seed in found[name].items()]
    for key in dict.fromkeys(key for name in sets for key in found[name]) if len(sets) > 1 else ():
        parts = [found[name].get(key, {}) for name in sets if name != sources.get(key, _only_source(sweep))]
        seeds = [seed for seed in parts[0] if all(seed in each for each in parts)]
        if seeds:
            rows.append(
                _row(None, key, {seed: _mean_trial([each[seed] for each in parts]) for seed in seeds})
            )
    paths = [getattr(job.settings, name) or "" for job in sweep.jobs for name in PATH_SETTINGS]
    notes = tuple(dict.fromkeys(short_message(each, paths) for each in _notes(sweep, results)))
    holds_out = any(result.protocol.novel for _, _, result in results)
    prompts.sort(key=lambda each: (sets.index(each.set), each.method))
    measure = accuracy_name(sweep.metric)
    return SweepTable(sweep.file.title, tuple(rows), notes, measure, holds_out, tuple(prompts))


def _conditions(name: str, result: JobResult) -> tuple[object, ...]:
    """What two results must share for a paired test."""
    protocol = result.protocol
    return name, protocol.settings.seed, protocol.test_digest, protocol.model, protocol.novel


def _mean_trial(parts: Sequence[_Trial]) -> _Trial:
    own, references = (
        _mean([each.own for each in parts]),
        [each.reference for each in parts if each.reference],
    )
    if len(references) < len(parts):
        return _Trial(own)
    reference = _mean(references)
    return _Trial(own, reference, mean_gains([each.gains for each in parts], own, reference))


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
        values = [getattr(each.own, measure) for each in by_seed.values()]
        if None in values:
            return None
        paired = [each.gains[measure] for each in by_seed.values() if measure in each.gains]
        test = (fmean(each.points for each in paired), p_value(paired)) if len(paired) == len(values) else ()
        return Spread(fmean(values), stdev(values) if len(values) > 1 else None, *test)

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
        if len(protocol.novel) == 1 and kind_of(sweep.metric).ranks_novel_apart:
            yield f"{name} has no novel figure: its one novel class has no other to be ranked against."
    searches = [x.settings for x in sweep.jobs if x.kind == "search" and x.settings.proposer != "random"]
    if sweep.file.preset == "paper" and searches:
        lines = dict.fromkeys(line for each in searches for line in departures(each))
        yield f"Unlike the paper: {'; '.join(lines)}."
    for each in sweep.quoted:
        origin = f" from {each.source}" if each.source else ""
        yield f"{each.figures.method} is quoted{origin}, and was not run."
    if unfinished := sum(not job.finished for job in sweep.jobs):
        yield f"Jobs without a result: {unfinished} of {len(sweep.jobs)}."


def cells(table: SweepTable) -> list[list[str]]:
    """The header, then a row for each set and method, which a terminal has room for."""
    measures = _measures(table)
    return [["set", "method", "seeds", *measures.values()]] + [
        [_set(row), _method(row), str(len(row.seeds) or "–")]
        + [_spelled(getattr(row, measure)) for measure in measures]
        for row in table.rows
    ]


def markdown(table: SweepTable) -> str:
    """A table for each measure, with sets across and methods down; then the notes and the prompts found."""
    parts = [f"**{literal(table.title)}**"] if table.title else []
    for header, *rows in _blocks(table, literal, "**{}**", ("↑", "↓")):
        lines = (header, ["---"] * len(header), *rows)
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    parts.append("\n".join(f"- {literal(note)}" for note in _legend(table)))
    if table.prompts:
        found = ((each.set, each.method, str(each.seed), each.prompt) for each in table.prompts)
        parts.append(markdown_table(("set", "method", "seed", "prompt found"), found))
    return "\n\n".join(parts) + "\n"


def _blocks(
    table: SweepTable, escaped: Callable[[str], str], bold: str, arrows: tuple[str, str]
) -> Iterator[list[list[str]]]:
    """For each measure: a header of the sets, and a row for each method. `bold` is a format."""
    columns = list(dict.fromkeys(row.set for row in table.rows))
    for measure, heading in _measures(table).items():
        spreads = {(_method(row), row.set): getattr(row, measure) for row in table.rows}
        means = {key: round(each.mean, 1) for key, each in spreads.items() if each}
        best = {
            name: max((x for key, x in means.items() if key[1] == name), default=None) for name in columns
        }
        block = [[escaped(heading), *(escaped("mean" if name is None else name) for name in columns)]]
        for method in dict.fromkeys(map(_method, table.rows)):
            block.append([escaped(method)])
            for name in columns:
                text = escaped(_spelled(spread := spreads.get((method, name))))
                if spread and means[method, name] == best[name]:
                    text = bold.format(text)
                if spread and spread.p is not None and spread.p < SIGNIFICANT:
                    text += f" {arrows[spread.gain < 0]}"
                block[-1].append(text)
        yield block


def _legend(table: SweepTable) -> list[str]:
    """The notes, with what the marks mean and how many seeds a figure has."""
    notes = [*table.notes, "The best of each column is bold."]
    if any(spread and spread.p is not None for row in table.rows for spread in (row.base, row.novel)):
        notes.append(
            f"An arrow marks a difference from the hand-written template with p < {SIGNIFICANT}, in a paired "
            "test over test images and seeds, not corrected for the number of tests."
        )
    counts = sorted({len(row.seeds) for row in table.rows if row.seeds})
    return [*notes, f"Seeds: {' or '.join(map(str, counts))}."] if counts else notes


def _measures(table: SweepTable) -> dict[str, str]:
    """With their headings. Where no set holds classes out, there is one figure."""
    if table.holds_out or any(row.novel for row in table.rows):
        return dict(zip(MEASURES, ("base", "novel", "H"), strict=True))
    return {"base": table.measure}


def _method(row: Row) -> str:
    return f"{row.method} (quoted)" if row.quoted else row.method


def csv(table: SweepTable) -> str:
    header = ["set", "method", "quoted", "seeds", *(x + end for x in MEASURES for end in ("", "_sd"))]
    header += [f"{each}_p" for each in MEASURES]
    rows = []
    for row in table.rows:
        spreads = [getattr(row, measure) for measure in MEASURES]
        figures = [x for each in spreads for x in ((each.mean, each.sd) if each else (None, None))]
        figures += [each and each.p for each in spreads]
        rounded = (None if each is None else round(each, 4) for each in figures)
        rows.append([_set(row), row.method, str(row.quoted).lower(), len(row.seeds), *rounded])
    return csv_text(header, rows)


def latex(table: SweepTable) -> str:
    """LaTeX floats that need no package: the table with its notes below it, and then the prompts found."""
    blocks = list(_blocks(table, _for_latex, r"\textbf{{{}}}", (r"$\uparrow$", r"$\downarrow$")))
    lines = [r"\begin{table*}", r"\centering\small", rf"\caption{{{_for_latex(table.title)}}}"]
    lines += _tabular("l" + "r" * (len(blocks[0][0]) - 1), blocks)
    notes = _for_latex(" ".join(_legend(table)))
    lines += [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}", r"\end{table*}"]
    found = [[_for_latex(str(value)) for value in astuple(each)] for each in table.prompts]
    for first in range(0, len(found), _PROMPTS_A_FLOAT):
        block = [["set", "method", "seed", "prompt"], *found[first : first + _PROMPTS_A_FLOAT]]
        lines += [r"\begin{table*}", r"\centering\small", r"\caption{The prompts found.}"]
        lines += [*_tabular(r"llrp{0.55\linewidth}", [block]), r"\end{table*}"]
    return "\n".join(lines) + "\n"


def _tabular(columns: str, blocks: Sequence[list[list[str]]]) -> list[str]:
    lines = [rf"\begin{{tabular}}{{{columns}}}"]
    for block in blocks:
        header, *rows = (" & ".join(row) + r" \\" for row in block)
        lines += [r"\hline", header, r"\hline", *rows]
    return [*lines, r"\hline", r"\end{tabular}"]


def _for_latex(text: str) -> str:
    return one_line(text).translate(_LATEX)


def _set(row: Row) -> str:
    return "(mean)" if row.set is None else row.set


def _spelled(spread: Spread | None) -> str:
    if spread is None:
        return "–"
    return f"{spread.mean:.1f}" + ("" if spread.sd is None else f" ± {spread.sd:.1f}")
