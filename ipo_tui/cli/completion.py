"""`ipo-tui completion`: the script that makes a shell complete commands, flags and run names."""

from argparse import ArgumentParser, Namespace
from typing import Any

import argcomplete
from argcomplete.completers import FilesCompleter
from argcomplete.shell_integration import shellcode

from ipo_tui.paths import runs_folder


def print_script(args: Namespace) -> None:
    print(shellcode(["ipo-tui"], use_defaults=False, shell=args.shell))


def complete(parser: ArgumentParser) -> None:
    """Answers the shell, and exits."""
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_values)  # type: ignore[arg-type]


def _values(prefix: str, action: Any, **_: object) -> list[str]:
    wanted = str(action.metavar).split("|")
    runs = [path.parent.name for path in runs_folder().glob("[!.]*/run.db")] if "RUN" in wanted else []
    takes_files = not {"DATASET", "FILE", "FILE.toml", "PATH", "FOLDER"}.isdisjoint(wanted)
    return [*runs, *(FilesCompleter()(prefix) if takes_files else ())]
