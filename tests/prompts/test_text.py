import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipo_tui.prompts.text import mend, one_line, plain, word_pattern

PIECES = [
    "<",
    ">",
    "{",
    "}",
    "[",
    "]",
    "class",
    "CLASS",
    "<CLASS>",
    "$",
    '"',
    "'",
    " ",
    "\n",
    "a",
    "\x1b",
    "[31m",
]
near_prompts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@pytest.mark.parametrize(
    "miss",
    [
        *("<class>", "<Class>", "< CLASS >", "<<CLASS>>", "<CLASS/>", "<class_name>", "<category>", "<CLASS"),
        *(
            "{}",
            "{0}",
            "{{}}",
            "{class}",
            "${class}",
            "[CLASS]",
            "&lt;CLASS&gt;",
            "CLASS",
            "$CLASS",
            "CLASS>",
        ),
    ],
)
def test_a_near_miss_becomes_the_placeholder(miss):
    assert mend(f"a photo of {miss}, close up") == "a photo of <CLASS>, close up"


@pytest.mark.parametrize(
    "prompt",
    [
        "a first-class photo",
        "a WORLD CLASS photo of <CLASS>",
        "a [bold] <CLASS> in {curly} braces",
        'a sign that reads "<CLASS>"',
        '"red" <CLASS> or "blue"',
        "<CLASS>'s shadow",
    ],
)
def test_a_sound_prompt_is_left_alone(prompt):
    assert mend(prompt) == prompt


@pytest.mark.parametrize("wrapped", ['"a <CLASS>"', "“a <CLASS>”", "`a <CLASS>`", "\" 'a\r\n\t<CLASS>' \"\n"])
def test_wrapping_quotes_and_line_breaks_go(wrapped):
    assert mend(wrapped) == "a <CLASS>"


@given(near_prompts | st.text())
def test_mending_twice_changes_nothing_more(text):
    assert mend(mend(text)) == mend(text)


def test_escape_codes_go_and_markup_stays():
    text = "\x1b[31mred\x1b[0m \x1b]52;c;aGk=\x07[bold]x[/bold]\x9b\u202e\n=1"
    assert plain(text) == "red [bold]x[/bold]\n=1"


@given(near_prompts | st.text(st.characters()))
def test_one_line_holds_no_control_character_and_can_be_stored(text):
    line = one_line(text)
    assert not [each for each in line if each < " " or "\x7f" <= each <= "\x9f"]
    assert line.encode().decode() == line


@pytest.mark.parametrize(
    ("text", "found"),
    [("a Blurry <CLASS>", "Blurry"), ("blurryish", None), ("a <CLASS>", None), ("in C++ (x)", "C++")],
)
def test_a_banned_word_matches_whole_in_any_case_and_never_the_placeholder(text, found):
    match = word_pattern(("blurry", "class", "c++")).search(text)
    assert (match and match[0]) == found
