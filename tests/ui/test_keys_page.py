from ipo_tui.ui.actions import ACTIONS, GROUPS
from tests.ui.keys_page import MARK, PAGE, tables


def test_the_manuals_tables_are_those_of_the_actions():
    assert PAGE.read_text(encoding="utf-8").partition(MARK)[2] == tables(), "run python -m tests.ui.keys_page"


def test_no_two_actions_share_a_name():
    assert len(ACTIONS) == sum(map(len, GROUPS.values()))
