from ipo_tui.prompts.sets import PromptSet, Sentence, part_cuts, word_cuts

FUR, WET = Sentence("c", "<CLASS> fur", 0.4), Sentence("d", "wet", -0.2)
WHOLE = PromptSet(("a <CLASS>", "<CLASS> art"), (FUR, WET))


def test_one_line_stands_for_a_set():
    assert WHOLE.text == "a <CLASS> | <CLASS> art (+2 class sentences)"


def test_cuts_take_words_and_phrases_but_never_the_placeholder():
    prompt = PromptSet.of("a red <CLASS>, seen close")
    assert [(cut.removed(prompt), cut.apply(prompt).text) for cut in word_cuts(prompt, 2)] == [
        ("a", "red <CLASS>, seen close"),
        ("red", "a <CLASS>, seen close"),
        ("seen", "a red <CLASS>, close"),
        ("close", "a red <CLASS>, seen"),
        ("a red", "<CLASS>, seen close"),
        ("seen close", "a red <CLASS>,"),
    ]


def test_whole_parts_can_be_cut_except_an_only_template():
    assert [(cut.removed(WHOLE), cut.apply(WHOLE)) for cut in part_cuts(WHOLE)] == [
        ("a <CLASS>", PromptSet(("<CLASS> art",), (FUR, WET))),
        ("<CLASS> art", PromptSet(("a <CLASS>",), (FUR, WET))),
        ("c: <CLASS> fur", PromptSet(WHOLE.templates, (WET,))),
        ("d: unlike wet", PromptSet(WHOLE.templates, (FUR,))),
    ]
    assert part_cuts(PromptSet.of("a <CLASS>")) == []
