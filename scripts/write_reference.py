"""Writes the parts of the manual that the code declares: `python -m scripts.write_reference`."""

import argparse
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_type_hints

from ipo_tui import api
from ipo_tui.cli.arguments import build_parser
from ipo_tui.llm.specs import _PRICES
from ipo_tui.run.records import Event
from ipo_tui.settings import OPTIONS, Settings, flag, is_switch
from ipo_tui.stored import stored_name
from ipo_tui.ui.actions import GROUPS, Keymap

DOCS = Path(__file__).parents[1] / "docs"
# What the manual shows is a promise to users, so a call joins it only by being named here.
FUNCTIONS = "create predict fit search_embeddings"
METHODS = """step search tune request reply accept reject inject edit memory result summary reword ban undo
redo score embed embeddings logits occlude audit confusion explain queue label exclude add changes evaluate
threshold predict export"""


class Page(NamedTuple):
    """A page's own prose stands above its marker, and the generated lines below."""

    name: str
    source: str
    lines: Callable[[], Iterable[str]]

    @property
    def path(self) -> Path:
        return DOCS / self.name

    def current_text(self) -> str:
        marker = f"<!-- `python -m scripts.write_reference` writes everything below from {self.source}. -->\n"
        prose = self.path.read_text(encoding="utf-8").partition(marker)[0]
        return prose + marker + "\n".join(self.lines()) + "\n"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    yield from ("", line(heads), "|" + "---|" * len(heads), *map(line, rows))


def _code(texts: Iterable[str]) -> str:
    return ", ".join(f"`{text}`" for text in texts)


def _keys() -> Iterator[str]:
    keys = Keymap({}).keys
    for title, group in GROUPS.items():
        yield from ("", f"### {title}")
        if group[0].keys:
            yield from _table(
                ("key", "does", "name"), ((_code(keys[x.id]), x.help, f"`{x.id}`") for x in group)
            )
        else:
            yield from _table(("name", "does"), ((f"`{each.id}`", each.help) for each in group))


def _commands() -> Iterator[str]:
    [parsers] = [x.choices for x in build_parser()._actions if isinstance(x, argparse._SubParsersAction)]
    yield from ("", "## All commands")
    rows = ((f"[`{name}`](#{name})", each.description) for name, each in parsers.items())
    yield from _table(("command", "does"), rows)
    for name, parser in parsers.items():
        yield from _command(name, parser)
    yield from ("", "## Settings")
    yield from _table(("flag", "default", "meaning"), map(_setting, OPTIONS))


def _command(name: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    actions = [each for each in parser._actions if each.dest != "help"]
    # A command's own flag may share a setting's name, as `export --precision` does.
    settings = [x for x in actions if x.dest in OPTIONS and (x.help or "").startswith(OPTIONS[x.dest].help)]
    own = sorted((x for x in actions if x not in settings), key=lambda each: bool(each.option_strings))
    usage = (f"[{_spelled(x)}]" if x.option_strings or x.nargs in ("?", "*") else _spelled(x) for x in own)
    yield from ("", f"### {name}", "", f"`ipo-tui {name} {' '.join(usage)}`: {parser.description}.")
    if explained := [x for x in own if x.help and _spelled(x) not in ("RUN", "--json")]:
        yield ""
        yield from (f"- `{_spelled(each)}`: {each.help}" for each in explained)
    taken = [each.dest for each in settings]
    others = [each for each in OPTIONS if each not in taken]
    if len(others) <= 1:
        yield from ("", f"It takes all [settings](#settings){''.join(f' but `{flag(x)}`' for x in others)}.")
    elif taken:
        yield from ("", f"It takes the [settings](#settings) {_code(map(flag, taken))}.")


def _spelled(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else str(action.metavar or action.dest.upper())
    value += "…" * (action.nargs in ("*", "+"))
    return " ".join([*action.option_strings[:1], *[value] * (action.nargs != 0)])


def _setting(name: str) -> tuple[str, str, str]:
    option, default = OPTIONS[name], getattr(Settings, name)
    if is_switch(name):
        return _code((flag(name), flag(f"no_{name}"))), "on" if default else "off", option.help
    limits = " ({:,} to {:,})".format(*option.limits) if option.limits and option.limits[1] <= 1000 else ""
    value = "|".join(option.choices) or option.metavar
    return f"`{flag(name)} {value}`", "" if default in (None, "") else f"`{default}`", option.help + limits


def _payloads() -> Iterator[str]:
    nested: list[type] = []

    def keys(cls: type) -> str:
        hints, cells = get_type_hints(cls), []
        for each in fields(cls):
            inner = list(dict.fromkeys(_dataclasses(hints[each.name])))
            nested.extend(x for x in inner if x not in nested and x is not Settings)
            cells.append(f"`{each.name}`" + f" ({', '.join(x.__name__ for x in inner)})" * bool(inner))
        return ", ".join(cells)

    yield from _table(("kind", "keys"), ((f"`{stored_name(x)}`", keys(x)) for x in get_args(Event)))
    yield from _table(("object", "keys"), sorted((x.__name__, keys(x)) for x in nested))  # `nested` grows


def _dataclasses(hint: Any) -> Iterator[type]:
    if isinstance(hint, type) and is_dataclass(hint):
        yield hint
    for each in get_args(hint):
        yield from _dataclasses(each)


def _calls() -> Iterator[str]:
    yield from ("", "## All calls")
    for name in FUNCTIONS.split():
        yield from _call(f"api.{name}", getattr(api, name))
    for name in METHODS.split():
        yield from _call(f"run.{name}", getattr(api.Run, name))


def _call(name: str, call: Any) -> Iterator[str]:
    """The signature without its types, the docstring's prose, and a list item for each of its arguments."""
    if not isinstance(call, property):
        parameters = inspect.signature(call).parameters.values()
        name += str(
            inspect.Signature([x.replace(annotation=x.empty) for x in parameters if x.name != "self"])
        )
    prose, _, arguments = (inspect.getdoc(call) or "").partition("\nRaises:")[0].partition("\nArgs:")
    yield from ("", f"`{name}`: {' '.join(prose.split())}")
    if listed := re.findall(r"(?m)^    (\w+): (.*(?:\n {8}.*)*)", arguments):
        yield ""
        yield from (f"- `{key}`: {' '.join(text.split())}" for key, text in listed)


def _prices() -> Iterator[str]:
    rows = ((f"`{model}`", f"{price.input:g}", f"{price.output:g}") for model, price in _PRICES.items())
    return _table(("model", "input", "output"), rows)


PAGES = (
    Page("keys.md", "ipo_tui/ui/actions.py", _keys),
    Page("commands.md", "ipo_tui/cli/arguments.py and ipo_tui/settings.py", _commands),
    Page("formats.md", "ipo_tui/run/records.py", _payloads),
    Page("api.md", "the docstrings of ipo_tui/api.py", _calls),
    Page("llms.md", "ipo_tui/llm/specs.py", _prices),
)

if __name__ == "__main__":
    for page in PAGES:
        page.path.write_text(page.current_text(), encoding="utf-8")
