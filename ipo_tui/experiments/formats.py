"""A sweep's table as cells, Markdown, CSV and LaTeX."""

from ipo_tui.experiments.table import MEASURES, Row, Spread, Table
from ipo_tui.exports.report import literal, markdown_table
from ipo_tui.exports.tables import csv_text
from ipo_tui.prompts.text import one_line

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "–": "--"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # or the `\\` that ends the line above would take them
)


def cells(table: Table) -> list[list[str]]:
    """The header, then the rows. Where no set holds classes out, there is one figure."""
    halves = table.holds_out or any(row.novel for row in table.rows)
    measures = MEASURES if halves else MEASURES[:1]
    header = ["set", "method", "seeds", *(("base", "novel", "H") if halves else (table.measure,))]
    return [header] + [
        [_set(row), row.method + " (quoted)" * row.quoted, str(len(row.seeds) or "–")]
        + [_spelled(getattr(row, measure)) for measure in measures]
        for row in table.rows
    ]


def markdown(table: Table) -> str:
    header, *rows = cells(table)
    title = [f"**{literal(table.title)}**"] * bool(table.title)
    notes = "\n".join(f"- {literal(note)}" for note in table.notes)
    return "\n\n".join([*title, markdown_table(header, rows), notes]) + "\n"


def csv(table: Table) -> str:
    header = ["set", "method", "quoted", "seeds", *(x + end for x in MEASURES for end in ("", "_sd"))]
    rows = []
    for row in table.rows:
        spreads = (getattr(row, measure) for measure in MEASURES)
        figures = [x for each in spreads for x in ((each.mean, each.sd) if each else (None, None))]
        rounded = (None if each is None else round(each, 4) for each in figures)
        rows.append([_set(row), row.method, str(row.quoted).lower(), len(row.seeds), *rounded])
    return csv_text(header, rows)


def latex(table: Table) -> str:
    """A float that needs no package."""
    header, *rows = ([one_line(cell).translate(_LATEX) for cell in row] for row in cells(table))
    caption = one_line(" ".join([table.title, *table.notes])).translate(_LATEX)
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    lines.append(rf"\begin{{tabular}}{{ll{'r' * (len(header) - 2)}}}")
    for above, row in zip([[""], header, *rows], [header, *rows], strict=False):
        lines += [r"\hline"] * (row[0] != above[0]) + [" & ".join(row) + r" \\"]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", r"\end{table}"]) + "\n"


def _set(row: Row) -> str:
    return "(mean)" if row.set is None else row.set


def _spelled(spread: Spread | None) -> str:
    if spread is None:
        return "–"
    return f"{spread.mean:.1f}" + ("" if spread.sd is None else f" ± {spread.sd:.1f}")
