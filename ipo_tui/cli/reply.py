"""`ipo-tui reply`: answer the request of a run with `--llm manual`, and go on to the next."""

import sys
from argparse import Namespace
from pathlib import Path

from ipo_tui.cli.resume import run_headless
from ipo_tui.data.text_files import decoded, read_text
from ipo_tui.errors import UserError
from ipo_tui.run.folder import RunFolder
from ipo_tui.search.replies import MAX_CHARACTERS, response

_MAX_BYTES = 4 * MAX_CHARACTERS


def main(args: Namespace) -> int:
    folder = RunFolder.named(args.run)
    state = folder.state()  # before the text is read, so that it answers the request that is open now
    text = _standard_input() if args.file == Path("-") else read_text(args.file, _MAX_BYTES)
    return run_headless(folder, args.json, go=response(state, text, auto=True))


def _standard_input() -> str:
    data = sys.stdin.buffer.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UserError(f"Standard input is over the limit of {_MAX_BYTES:,} bytes; shorten it.")
    return decoded(data, "Standard input")
