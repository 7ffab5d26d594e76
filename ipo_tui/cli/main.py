"""The `ipo-tui` command: parse the arguments, and call the command's function."""

import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence

from ipo_tui.cli.arguments import build_parser
from ipo_tui.cli.home import open_home
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.prompts.text import plain


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # JSON, CSV and history files are UTF-8 in any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    gc.set_threshold(50_000)  # the usual 700 has imports pause for hundreds of collections
    parser = build_parser()
    if "_ARGCOMPLETE" in os.environ:
        from ipo_tui.cli.completion import complete

        complete(parser)
    args = parser.parse_args(argv)
    try:
        if args.command is None:
            return open_home()
        from ipo_tui.cli.commands import COMMANDS  # only now, so that `--help` is quick

        with memory_advice():
            status = COMMANDS[args.command](args)
        sys.stdout.flush()
    except UserError as error:
        _complain(f"ipo-tui: {error}")
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        _complain(f"ipo-tui: {error}")
        return 1
    except KeyboardInterrupt:
        print("\nipo-tui: interrupted.", file=sys.stderr)
        return 130
    except Exception:
        _complain(traceback.format_exc())
        return 1
    return status or 0


def _complain(text: str) -> None:
    from ipo_tui.llm.specs import redact

    print(plain(redact(text)), file=sys.stderr)
