from ipo_tui.analysis.confusion import Confusion, find_mistakes
from ipo_tui.prompts.sets import SEED
from tests.analysis.table import Table


def test_it_gives_recall_the_confused_pairs_and_the_most_confident_mistakes_first():
    found = find_mistakes(Table("00011122", lambda text: "01110122"), SEED)
    assert found.recall == ((1, 3), (2, 3), (2, 2))
    assert found.confusions == (Confusion(0, 1, 2), Confusion(1, 0, 1))
    assert [each.path for each in found.mistakes] == ["4.png", "2.png", "1.png"]
