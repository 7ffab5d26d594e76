import pytest

from ipo_tui.errors import UserError
from ipo_tui.kinds import LABELS, MASKS, TAGS, Feature, kind_of
from ipo_tui.settings import Settings


def test_the_settings_and_the_metric_agree_on_the_kind():
    assert kind_of(Settings("", kind="segmentation").metric) is MASKS
    assert [kind_of(each) for each in ("accuracy", "balanced", "map")] == [LABELS, LABELS, TAGS]


@pytest.mark.parametrize(
    ("options", "has"), [({"kind": "segmentation"}, "masks"), ({"metric": "map"}, "tags")]
)
def test_a_score_of_ones_own_is_refused_without_one_label_an_image(options, has):
    with pytest.raises(UserError, match=f"--score needs one label for each image, and these have {has}"):
        Settings("", score="loss", **options)


def test_braces_in_the_subject_of_a_refusal_stay_text():
    with pytest.raises(UserError, match=r"^data/\{0\} has tags"):
        TAGS.require(Feature.SWEEP, "data/{0}")
