import pytest

from ipo_tui.errors import UserError
from ipo_tui.prompts.set_file import is_set_file, read_set, set_text
from ipo_tui.prompts.sets import Centring, ClassName, PromptSet, Sentence

CLASSES = ClassName("a]b", "first"), ClassName("n2", "second")


def test_a_set_comes_back_as_it_was_written():
    sentences = Sentence("a]b", "2.5 mm = [wide]", 0.31), Sentence("n2", "# marks", -1e-05)
    original = PromptSet(
        ("#1 <CLASS>", "a <CLASS>"), sentences, Centring(0.5, (("a]b", -0.25), ("n2", 0.25)))
    )
    assert is_set_file(text := set_text(original, CLASSES))
    assert read_set(text, CLASSES) == original


def test_a_person_may_leave_out_weights_and_name_a_class_in_words():
    found = read_set(
        "[Templates]\na <CLASS>\n\n[class: Second]\n3 petals\n0,5 round\n# a remark\n+0 gone", CLASSES
    )
    assert found == PromptSet(("a <CLASS>",), (Sentence("n2", "3 petals", 0.3), Sentence("n2", "round", 0.5)))


@pytest.mark.parametrize("line", ["[class: third]", "offset = 1", "residual = some"])
def test_a_faulty_line_is_named(line):
    with pytest.raises(UserError, match="Line 3"):
        read_set(f"[templates]\na <CLASS>\n{line}", CLASSES)
