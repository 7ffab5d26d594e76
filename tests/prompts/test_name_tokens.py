import re

import pytest

from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import Tokens
from ipo_tui.prompts.sets import ClassName
from ipo_tui.prompts.validation import check_name_tokens, name_notices


def tokenizer(pattern):
    def tokenize(text):
        pieces = re.findall(pattern, text.lower())
        return Tokens(tuple(map(hash, pieces)), 64, " ".join(pieces))

    return tokenize


ENGLISH, SPELLING, ANY_WORD = map(tokenizer, ("[a-z]+", r"[a-z]+|\S", r"\S+"))


def classes(*names):
    return [ClassName(name, name) for name in names]


def test_names_that_differ_only_in_what_the_tokenizer_drops_are_reported():
    grades = classes("grade a+", "grade a", "grade b")
    (notice,) = name_notices(ENGLISH, grades)
    assert "reads these as one: “grade a+”, “grade a”." in notice
    assert name_notices(SPELLING, grades) == ()


@pytest.mark.parametrize(("tokenize", "hinted"), [(ENGLISH, True), (SPELLING, True), (ANY_WORD, False)])
def test_a_script_that_is_dropped_or_spelled_out_gets_a_hint(tokenize, hinted):
    assert ("SigLIP 2" in "".join(name_notices(tokenize, classes("кошка", "dog")))) == hinted
    assert name_notices(tokenize, classes("crème brûlée", "α-helix", "10 µm", "7")) == ()


def test_a_class_cannot_be_reworded_into_anothers_tokens():
    check_name_tokens(ENGLISH, classes("a", "b"), "a", "a+")
    with pytest.raises(UserError, match="reads “b!”, “b” as one name"):
        check_name_tokens(ENGLISH, classes("a", "b"), "a", "b!")
