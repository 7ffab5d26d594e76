"""The table of actions, help, and the user's own keys."""

import pytest

from ipo_tui.errors import UserError
from ipo_tui.paths import home
from ipo_tui.ui.actions import ACTIONS, GROUPS, Keymap, read_keymap
from tests.ui.person import opened


def test_each_key_is_lower_case_and_has_one_action():
    keys = [key for each in Keymap({}).keys.values() for key in each]
    assert len(keys) == len(set(keys))
    assert all(key == key.lower() for key in keys)
    assert len(ACTIONS) == sum(map(len, GROUPS.values()))


async def test_help_fits_one_screen():
    async with opened() as person:
        await person.press("?")
        await person.sees(*(each.help for each in GROUPS["Keys"] + GROUPS["Tabs"]), "the result")


async def test_a_rebound_key_works_and_shows_in_the_footer_the_help_and_the_palette():
    (home() / "keys.toml").write_text('\ufeffinsert = "f2"\r\ndemo = "q"')
    async with opened() as person:
        await person.sees("f2 new run")
        assert "q quit" not in person.footer
        await person.press("i", "?")
        await person.sees(f"f2 {ACTIONS['insert'].help}")
        await person.press("escape", ":", *"inse")
        await person.sees("insert  f2")
        await person.press("enter", "escape", "f2")
        await person.sees("A new run")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("accept =", "not valid TOML"),
        ('acept = "y"', "no action"),
        ("accept = 3", "in quotes"),
        ('inject = "n"', "'inject' is now part of 'insert'"),
    ],
)
def test_a_bad_key_file_is_refused_with_its_cause(text, cause):
    (home() / "keys.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_keymap()
