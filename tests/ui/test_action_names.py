from ipo_tui.ui.actions import ACTIONS, GROUPS


def test_no_two_actions_share_a_name():
    assert len(ACTIONS) == sum(map(len, GROUPS.values()))
