import csv
import io

import pytest

from ipo_tui.errors import UserError
from ipo_tui.experiments import table
from ipo_tui.experiments.quoted import read_quoted
from ipo_tui.experiments.table import Found, Row, Spread, SweepTable

QUOTED = "set,method,base,novel,source\nfour,MaPLe,80,60,a paper\nsix,MaPLe,40,60,a paper\ndtd,MaPLe,1,1,\n"
TABLE = SweepTable(
    "50% [off]",
    (
        Row(
            "a_b",
            "=x | <y> & z",
            False,
            (1, 2),
            Spread(70.04, 1.26, 5, 0.01),
            Spread(50, 0, 1, 0.2),
            Spread(58.3, 0.5),
        ),
        Row("a_b", "other", False, (1,), Spread(60, None, -5, 0.04), None, None),
        Row(None, "MaPLe", True, (), Spread(80, None), None, None),
    ),
    ("A note.",),
    prompts=(Found("a_b", "other", 1, "a <CLASS>"),),
)


def test_quoted_rows_are_marked_in_every_format_and_have_a_mean(cli, sweep_file, tmp_path):
    (tmp_path / "others.csv").write_text(QUOTED)
    file = sweep_file('sets = ["four", "six"]\nquoted = "others.csv"')
    rows = cli.json("sweep", file, "--report")["rows"]
    assert [(row["set"], row["quoted"], row["h"]["mean"]) for row in rows] == [
        ("four", True, pytest.approx(68.571, abs=1e-3)),
        ("six", True, 48),
        (None, True, 60),
    ]
    for format_ in ("terminal", "markdown", "latex"):
        text = cli.text("sweep", file, "--report", "--format", format_)
        assert text.count("MaPLe (quoted)") == 3
        assert "MaPLe is quoted from a paper, and was not run." in text


def test_quoted_figures_from_a_european_spreadsheet_read_the_same(tmp_path):
    (tmp_path / "a.csv").write_text("set,method,base,novel\noxford_pets,CoCoOp,95.2,97.69\n")
    text = "Table 1\n\nDataset;Method;Base;New\nOxfordPets;CoCoOp;95,2 %;97,69\nAverage;CoCoOp;80;71\n"
    (tmp_path / "b.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    [row] = read_quoted(tmp_path / "b.csv", ["oxford_pets"])
    assert (row.set, row.figures.base, row.figures.novel) == ("oxford_pets", 95.2, 97.69)
    assert [row] == read_quoted(tmp_path / "a.csv", ["oxford_pets"])


@pytest.mark.parametrize(
    ("row", "named"),
    [
        ("dtdd,A,1,1", '"dtdd"'),
        ("dtd,A,high,1", '"high"'),
        ("dtd,A,101,1", '"101"'),
        ("dtd,B,1,1", "second time"),
    ],
)
def test_a_bad_quoted_row_is_named_with_its_line(tmp_path, row, named):
    (tmp_path / "a.csv").write_text(f"set,method,base,novel\ndtd,B,1,1\n{row}\n")
    with pytest.raises(UserError, match=f"line 3.*{named}"):
        read_quoted(tmp_path / "a.csv", ["dtd"])


def test_markdown_has_sets_across_the_best_in_bold_and_names_as_text():
    lines = table.markdown(TABLE).splitlines()
    assert lines[2:7] == [
        r"| base | a\_b | mean |",
        "| --- | --- | --- |",
        r"| =x \| \<y\> \& z | **70.0 ± 1.3** ↑ | – |",
        "| other | 60.0 ↓ | – |",
        "| MaPLe (quoted) | – | **80.0** |",
    ]
    assert r"| =x \| \<y\> \& z | **50.0 ± 0.0** | – |" in lines
    assert lines[-1] == r"| a\_b | other | 1 | a \<CLASS\> |"


def test_latex_has_its_notes_below_the_table_and_names_as_text():
    text = table.latex(TABLE)
    assert r"\caption{50\% {[}off{]}}" in text
    assert (
        r"=x \textbar{} \textless{}y\textgreater{} \& z & \textbf{70.0 $\pm$ 1.3} $\uparrow$ & -- \\" in text
    )
    assert text.index(r"\end{tabular}") < text.index("A note.") < text.index(r"a \textless{}CLASS")


def test_csv_has_numbers_and_no_formula():
    assert list(csv.reader(io.StringIO(table.csv(TABLE))))[1::2] == [
        ["a_b", "'=x | <y> & z", "false", "2", "70.04", "1.26", "50", "0", "58.3", "0.5", "0.01", "0.2", ""],
        ["(mean)", "MaPLe", "true", "0", "80", *[""] * 8],
    ]


def test_a_table_names_a_local_model_without_its_folders(cli, launcher, sweep_file, tiny_clip):
    text = cli.text("sweep", sweep_file('search = []\nbaselines = ["plain"]'), "--format", "latex")
    assert f"Scored with hf:{tiny_clip.rpartition('/')[2]} in fp32" in text.replace("\\_", "_")
