"""Writes the tables of docs/keys.md from the table of actions: `python -m tests.ui.keys_page`."""

from pathlib import Path

from textual.keys import format_key

from ipo_tui.ui.actions import GROUPS

PAGE = Path(__file__).parents[2] / "docs" / "keys.md"
MARK = "<!-- `python -m tests.ui.keys_page` writes everything below from ipo_tui/ui/actions.py. -->\n"


def tables():
    lines = []
    for title, group in GROUPS.items():
        lines += ["", f"### {title}", "", "| key | does | name |", "|---|---|---|"]
        for action in group:
            keys = ", ".join(f"`{_spelled(key)}`" for key in action.keys.split(","))
            lines.append(f"| {keys} | {action.help} | `{action.id}` |")
    return "\n".join(lines) + "\n"


def _spelled(key):
    sign = format_key(key)
    return sign if len(sign) == 1 and sign.isascii() else key


if __name__ == "__main__":
    prose = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text(prose + MARK + tables(), encoding="utf-8")
