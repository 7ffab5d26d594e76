"""The README and docs/ agree with the code and with each other."""

import re
import shlex
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from ipo_tui.cli.arguments import build_parser
from scripts.write_reference import DOCS, PAGES

ROOT, PARSER = DOCS.parent, build_parser()
each_page = pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))],
    ids=lambda x: str(x.relative_to(ROOT)),
)


@cache
def tokens(text):
    return MarkdownIt().enable("table").parse(text)


def read(page: Path):
    return page.read_text(encoding="utf-8")


def anchors(text):
    """As GitHub makes them of the headings."""
    found = tokens(text)
    titles = (found[place + 1].content for place, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    inline = (child for each in tokens(read(page)) for child in each.children or ())
    for link in filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline)):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if not url.scheme and not (
            target.exists() and (not url.fragment or url.fragment in anchors(read(target)))
        ):
            yield link


def commands(text):
    """The arguments of each `ipo-tui` in a shell block, up to a pipe, a redirection or a comment."""
    for block in (
        each for each in tokens(text) if each.type == "fence" and each.info in ("", "sh", "console")
    ):
        for line in block.content.replace("\\\n", " ").splitlines():
            if block.info == "console" and not line.startswith("$ "):
                continue
            for rest in re.findall(r"(?:^|[\s(/])ipo-tui(?=\s|$)((?:'[^']*'|\"[^\"]*\"|[^|&;<>)#])*)", line):
                yield shlex.split(rest)


def parses(arguments):
    try:
        PARSER.parse_args(arguments)
    except SystemExit as stop:  # also after --help and --version
        return stop.code == 0
    return True


@pytest.mark.parametrize("page", PAGES, ids=lambda each: each.name)
def test_the_generated_reference_is_current(page):
    assert read(page.path) == page.current_text(), "run python -m scripts.write_reference"


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    assert list(broken_links(page)) == []


@each_page
def test_every_command_parses(page):
    assert [each for each in commands(read(page)) if not parses(each)] == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# The `full` run\n[a](#the-full-run) [b](a.md#gone) ![c](c.svg) [d](https://example.org/d)"
    )
    assert list(broken_links(page)) == ["a.md#gone", "c.svg"]


def test_a_mistyped_flag_is_found():
    text = '```sh\nX=1 ipo-tui inject a "<CLASS> #1" | cat\nipo-tui run a \\\n  --step 2  # note\n```'
    found = list(commands(text))
    assert found == [["inject", "a", "<CLASS> #1"], ["run", "a", "--step", "2"]]
    assert list(map(parses, found)) == [True, False]
