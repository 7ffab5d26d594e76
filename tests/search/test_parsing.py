import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipo_tui.prompts.protocols import Reply
from ipo_tui.search.replies import parse_reply

words = st.text("abc ,.", max_size=12)
prompts = st.lists(st.text("abc", min_size=1, max_size=5), max_size=4).map(
    lambda w: " ".join([*w, "<CLASS>"])
)


def parsed(text, **marks):
    return [(each.text, each.problem) for each in parse_reply(Reply(0, text, **marks))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. <INS>a <CLASS></INS>\n2. <ins> b\n{} </ ins>", [("a <CLASS>", None), ("b <CLASS>", None)]),
        ("<INS>a <CLASS></INS><INS>b <CLASS> in the", [("a <CLASS>", None), ("b <CLASS> in the", "cut off")]),
        ("<INS>a <CLASS>\n<INS>b <CLASS></INS>", [("a <CLASS>", "no closing tag"), ("b <CLASS>", None)]),
        ("<think><INS>no <CLASS></INS></think><INS>a <CLASS></INS>", [("a <CLASS>", None)]),
        ("hm, <INS>no <CLASS></INS></think><INS>a <CLASS></INS>", [("a <CLASS>", None)]),
        ("<INS>a <CLASS></INS><thinking>or <INS>no <CLASS></INS>", [("a <CLASS>", None)]),
        ("a photo of <CLASS>, with no tags", []),
    ],
)
def test_candidates_are_the_texts_between_tags_outside_thoughts(text, expected):
    assert parsed(text) == expected


def test_a_refusal_holds_no_candidate():
    assert parsed("<INS>a <CLASS></INS>", refused=True) == []


@given(st.lists(st.tuples(words, prompts, st.booleans()), max_size=6))
def test_every_tagged_prompt_is_found_in_order_whatever_stands_between(parts):
    text = "".join(
        chatter + (f"<think><INS>{prompt}</INS></think>" if thought else f"<INS>{prompt}</INS>")
        for chatter, prompt, thought in parts
    )
    assert parsed(text) == [(prompt, None) for _, prompt, thought in parts if not thought]


@given(st.lists(prompts, min_size=1, max_size=4), st.data())
def test_a_reply_cut_anywhere_never_passes_a_part_of_a_prompt_as_whole(texts, data):
    whole = "\n".join(f"<INS>{text}</INS>" for text in texts)
    cut = whole[: data.draw(st.integers(0, len(whole)))]
    assert [text for text, problem in parsed(cut) if not problem] == texts[: cut.count("</INS>")]


@given(
    st.lists(
        st.sampled_from(["<INS>", "</INS>", "<think>", "</think>", "\x1b[2J", "\n"]) | st.text(max_size=6)
    )
)
def test_any_reply_gives_single_lines_without_control_codes_that_parse_as_themselves(pieces):
    for text, _ in parsed("".join(pieces)):
        assert not any(character < " " for character in text)
        assert parsed(f"<INS>{text}</INS>") == [(text, None)]
