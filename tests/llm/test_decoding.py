import pytest
import torch

from ipo_tui.llm.decoding import MAX_TOKENS, Hypothesis, gist
from ipo_tui.prompts.protocols import Ask


def follow(tokenizer, wishes, taken=(), **options):
    """Decodes with a stand-in for a model that wants to write `wishes`, the first most of all."""
    hypothesis = Hypothesis(
        Ask("", 1, 0, **options), 0, tokenizer, {tokenizer.eos_token_id}, set(map(gist, taken))
    )
    passes = 0
    while not hypothesis.finished:
        logits = torch.full([len(tokenizer)], -1000.0)
        for rank, wish in reversed(list(enumerate(wishes))):
            tokens = tokenizer.encode(wish, add_special_tokens=False)
            if tokens[: len(hypothesis.tokens)] == hypothesis.tokens and len(tokens) > len(hypothesis.tokens):
                logits[tokens[len(hypothesis.tokens)]] = -100.0 * rank
        hypothesis.advance(logits)
        passes += 1
    return hypothesis.reply, passes


@pytest.mark.parametrize("ending", ["</INS> and more", "\nmore", ". More", "[end]"])
def test_a_text_ends_at_the_tag_the_line_or_the_turn(tokenizer, ending):
    assert follow(tokenizer, ["a map of <CLASS>" + ending])[0] == "<INS>a map of <CLASS></INS>"


def test_no_pass_is_spent_on_the_inside_of_a_tag(tokenizer):
    assert follow(tokenizer, ["a map of <CLASS></INS>"])[1] == len(["a", " map", " of", " <", "></"])


@pytest.mark.parametrize(
    "unusable",
    [
        "a photo</INS>",
        "a photo[end]",
        "a photo[user] of <CLASS></INS>",
        "a photo <INS></INS>",
        "a photo of <CLASS> <CLASS></INS>",
        'a photo" of <CLASS></INS>',
        "A photo of <CLASS></INS>",
        "60 photo of <CLASS></INS>",
        "a photo<CLASS></INS>",
        "a photo photo of <CLASS></INS>",
        "a photo of <CLASS> with</INS>",
    ],
)
def test_an_unusable_text_gives_way_to_the_next_best(tokenizer, unusable):
    wishes = [unusable, "a photo of <CLASS> with sketch</INS>", "a photo <CLASS> with sketch</INS>"]
    assert follow(tokenizer, wishes)[0] in {f"<INS>{wish}" for wish in wishes[1:]}


def test_a_known_text_cannot_be_closed_whatever_its_case_and_punctuation(tokenizer):
    wishes = ["a map of <CLASS>\n", "a map of <CLASS> with sketch</INS>"]
    assert follow(tokenizer, wishes, taken=["A map of <CLASS>."])[0] == f"<INS>{wishes[1]}"


def test_nothing_need_be_required(tokenizer):
    assert follow(tokenizer, ["</INS>", "a sketch</INS>"], required="")[0] == "<INS>a sketch</INS>"


def test_a_prefill_begins_the_text_and_is_not_all_of_it(tokenizer):
    reply, _ = follow(tokenizer, ["</INS>", " A sketch</INS>"], prefill="<CLASS> with ")
    assert reply == "<INS><CLASS> with A sketch</INS>"


def test_a_text_that_runs_on_is_left_open(tokenizer):
    assert follow(tokenizer, [" map of" * 99])[0] == "<INS>" + " ".join(["map of"] * (MAX_TOKENS // 2))


@pytest.mark.parametrize(("below_going_on", "closes"), [(1, True), (4, False)])
def test_a_long_text_is_hurried_to_its_end_only_where_the_model_might_end_it(
    tokenizer, below_going_on, closes
):
    hypothesis = Hypothesis(Ask("", 1, 0, required=""), 0, tokenizer, {tokenizer.eos_token_id}, set())
    *tokens, going_on = tokenizer.encode("a map of " * 8 + "sketch map", add_special_tokens=False)
    for token in (*tokens, going_on):
        logits = torch.full([len(tokenizer)], -1000.0)
        logits[token] = 0
        if len(hypothesis.tokens) == len(tokens):
            logits[tokenizer.eos_token_id] = -below_going_on
        hypothesis.advance(logits)
    assert hypothesis.closed == closes


@pytest.mark.parametrize("seed", range(5))
def test_whatever_the_model_wants_a_closed_text_is_one_line_with_one_placeholder(tokenizer, seed):
    generator = torch.Generator().manual_seed(seed)
    tags = [token for text, token in tokenizer.get_vocab().items() if set(text) & set("<>")]
    hypothesis = Hypothesis(Ask("", 1, seed), 0, tokenizer, {tokenizer.eos_token_id}, set())
    while not hypothesis.finished:
        logits = torch.randn(len(tokenizer), generator=generator)
        logits[tags] += 3
        hypothesis.advance(logits)
    assert hypothesis.closed
    assert (hypothesis.text.count("<CLASS>"), hypothesis.text.count("<"), hypothesis.text.count("\n")) == (
        1,
        1,
        0,
    )
