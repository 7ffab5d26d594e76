"""Joins a module of `export/scripts/` with what it imports, into a script that stands alone."""

import ast
import sys
from collections import defaultdict
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

_SCRIPTS = "ipo_tui.export.scripts."


def script_text(name: str) -> str:
    """The source of the script `name`, which holds no text of a user's, so none can become code.

    Modules of `export/scripts/` are copied whole. From any other module, only the used parts are copied.
    """
    script = _Script()
    main = script.add(_SCRIPTS + name, ())
    lines = sorted((start + ", ".join(sorted(names)) for start, names in script.imports.items()), key=_place)
    bodies = (module.body() for module in script.in_order)
    return "\n".join([main.docstring, *lines, "", "\n\n\n".join(filter(None, bodies)), ""])


class _Module:
    def __init__(self, name: str) -> None:
        spec = find_spec(name)
        assert spec and spec.origin
        source = Path(spec.origin).read_text(encoding="utf-8")
        lines, (docstring, *statements) = source.splitlines(keepends=True), ast.parse(source).body
        self.docstring = "".join(lines[: docstring.end_lineno])
        self.texts = {  # each with the comments and blank lines above it
            each: "".join(lines[before.end_lineno : each.end_lineno])
            for before, each in zip([docstring, *statements], statements, strict=False)
        }
        self.taken: set[ast.stmt] = set()

    def body(self) -> str:
        return "".join(text for each, text in self.texts.items() if each in self.taken).strip()


class _Script:
    def __init__(self) -> None:
        self.imports: defaultdict[str, set[str]] = defaultdict(set)  # by the start of their line
        self.in_order: list[_Module] = []  # each after those that it imports
        self._modules: dict[str, _Module] = {}

    def add(self, name: str, wanted: Collection[str]) -> _Module:
        """Takes the statements of a module that define the `wanted` names, and all that those need."""
        module = self._modules[name] = self._modules.get(name) or _Module(name)
        whole, needed = name.startswith(_SCRIPTS), set(wanted)
        code = [each for each in module.texts if not isinstance(each, ast.Import | ast.ImportFrom)]
        while more := [x for x in code if x not in module.taken and (whole or _defined(x) & needed)]:
            module.taken.update(more)
            needed |= {node.id for each in more for node in ast.walk(each) if isinstance(node, ast.Name)}
        for statement in module.texts:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                used = [x for x in statement.names if (x.asname or x.name).partition(".")[0] in needed]
                self._import(statement, statement.names if whole else used)
        if module not in self.in_order:
            self.in_order.append(module)
        return module

    def _import(self, statement: ast.Import | ast.ImportFrom, names: Collection[ast.alias]) -> None:
        if isinstance(statement, ast.Import):
            self.imports.update({f"import {ast.unparse(each)}": set() for each in names})
        elif names and str(statement.module).startswith("ipo_tui."):
            self.add(str(statement.module), [each.name for each in names])
        elif names:
            self.imports[f"from {statement.module} import "] |= set(map(ast.unparse, names))


def _defined(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return {x.id for x in ast.walk(statement) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}


def _place(line: str) -> tuple[bool, bool, str]:
    return line.split()[1].partition(".")[0] not in sys.stdlib_module_names, line.startswith("from"), line
