"""Joins a module of `exports/scripts/` with those that it imports, into a script that stands alone."""

import ast
import sys
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path


def script_text(name: str) -> str:
    """The same for every export: what a user wrote is in the model's file, where it cannot become code."""
    imports: defaultdict[str, set[str]] = defaultdict(set)  # by the start of their line
    bodies: dict[str, str] = {}

    def add(module: str) -> str:
        spec = find_spec(module)
        assert spec and spec.origin
        source = Path(spec.origin).read_text(encoding="utf-8")
        docstring, *statements = ast.parse(source).body
        end = docstring.end_lineno
        for statement in statements:
            if isinstance(statement, ast.Import):
                imports[ast.unparse(statement)] = set()
            elif not isinstance(statement, ast.ImportFrom):
                break
            elif not str(statement.module).startswith("ipo_tui."):
                imports[f"from {statement.module} import "] |= set(map(ast.unparse, statement.names))
            elif statement.module not in bodies:
                add(str(statement.module))
            end = statement.end_lineno
        lines = source.splitlines(keepends=True)
        bodies[module] = "".join(lines[end:]).strip()
        return "".join(lines[: docstring.end_lineno])

    docstring = add(f"ipo_tui.exports.scripts.{name}")
    lines = sorted((start + ", ".join(sorted(names)) for start, names in imports.items()), key=_place)
    return "\n".join([docstring, *lines, "", "\n\n\n".join(bodies.values()), ""])


def _place(line: str) -> tuple[bool, bool, str]:
    return line.split()[1].partition(".")[0] not in sys.stdlib_module_names, line.startswith("from"), line
