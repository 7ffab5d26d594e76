import json
import random
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.llm.loader import load_model
from ipo_tui.llm.providers import open_llm
from ipo_tui.prompts.protocols import Ask, ContextOverflow, silent

ASK = Ask("Write a photo of <CLASS>", 3, seed=1, required="")


def open_folder(folder, progress=silent):
    return open_llm(f"local:{folder}", lambda: "cpu", progress)


@pytest.fixture(scope="module")
def llm(tiny_folder):
    return open_folder(tiny_folder)


@pytest.fixture
def copied(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "copy")


def test_checking_and_a_request_with_nothing_left_load_no_model(tiny_folder):
    llm = open_llm(f"local:{tiny_folder}", lambda: pytest.fail("asked for a device"))
    llm.check()
    assert list(llm.ask(replace(ASK, answered=frozenset({0, 1, 2})))) == []


def test_each_sample_is_a_reply_and_the_prompt_is_counted_once(llm, tokenizer):
    replies = list(llm.ask(ASK))
    assert sorted(reply.index for reply in replies) == [0, 1, 2]
    assert len({reply.text for reply in replies}) == 3
    assert all(reply.text.startswith("<INS>") for reply in replies)
    assert all(reply.text.endswith("</INS>") != reply.cut_off for reply in replies)
    prompt = len(tokenizer.encode(f"[user]{ASK.text}[end]<INS>"))
    assert [reply.input_tokens for reply in replies] == [prompt, 0, 0]


def test_the_seed_alone_decides_and_global_randomness_is_left_alone(llm):
    first = list(llm.ask(ASK))
    states = torch.get_rng_state().tolist(), random.getstate()
    assert list(llm.ask(replace(ASK, seed=2))) != first
    assert list(llm.ask(ASK)) == first
    assert (torch.get_rng_state().tolist(), random.getstate()) == states


def test_a_resumed_request_gives_the_rest_of_an_undisturbed_one(llm, tiny_folder):
    first, *rest = llm.ask(ASK)
    assert list(open_folder(tiny_folder).ask(replace(ASK, answered=frozenset({first.index})))) == rest


def test_a_known_text_is_not_written_again(llm):
    texts = {reply.text for reply in llm.ask(ASK) if not reply.cut_off}
    known = frozenset(text.removeprefix("<INS>").removesuffix("</INS>") for text in texts)
    assert texts
    assert not texts & {reply.text for reply in llm.ask(replace(ASK, known=known))}


def test_a_small_models_reply_is_begun_with_the_runs_best_prompts_and_no_other_word(llm, tokenizer):
    [first, *_] = llm.ask(replace(ASK, examples=("best", "second", "third", "fourth")))
    begun = "<INS>third</INS>\n<INS>second</INS>\n<INS>best</INS>\n<INS>"
    assert first.input_tokens == len(tokenizer.encode(f"[user]{ASK.text}[end]{begun}"))
    assert "best" not in first.text


def test_a_request_beyond_the_window_overflows(llm):
    with pytest.raises(ContextOverflow, match="1,024"):
        list(llm.ask(replace(ASK, text=" map" * 1000)))


@pytest.mark.parametrize("stage", ["Loading", "LLM reading", "LLM writing"])
def test_progress_can_end_any_stage_and_the_next_request_is_unharmed(llm, tiny_folder, stage):
    stages = [stage]

    def progress(doing, done=0, total=0):
        if stages and doing.startswith(stages[0]):
            raise Cancelled(stages.pop())

    disturbed = open_folder(tiny_folder, progress)
    with pytest.raises(Cancelled):
        list(disturbed.ask(ASK))
    assert list(disturbed.ask(ASK)) == list(llm.ask(ASK))


def test_packed_weights_give_the_stock_logits(tiny_folder, tiny_model):
    ours, stock = load_model(AutoModelForCausalLM, tiny_folder, "tiny", "cpu", silent), tiny_model()
    tokens = torch.arange(40)[None]
    with torch.no_grad():
        torch.testing.assert_close(ours(tokens).logits, stock(tokens).logits, atol=1e-4, rtol=0)
    assert torch.equal(ours.lm_head.weight, stock.lm_head.weight)


def test_missing_weights_are_not_made_up(copied):
    weights = load_file(copied / "model.safetensors")
    del weights["lm_head.weight"]
    save_file(weights, copied / "model.safetensors")
    with pytest.raises(UserError, match=r"lacks weights such as lm_head\.weight"):
        list(open_folder(copied).ask(ASK))


def test_damaged_weights_are_one_sentence(copied):
    (copied / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UserError, match=r"^Cannot load [^\n]*$"):
        list(open_folder(copied).ask(ASK))


def test_code_in_a_models_folder_is_not_run(copied):
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (copied / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (copied / "own.py").write_text(f"open({str(copied / 'ran')!r}, 'w').close()")
    with pytest.raises(UserError, match="without remote code"):
        list(open_folder(copied).ask(ASK))
    assert not (copied / "ran").exists()


def test_no_kernel_is_fetched_from_the_hub(tiny_folder):
    assert not load_model(AutoModelForCausalLM, tiny_folder, "tiny", "cpu", silent).use_kernels


@pytest.mark.slow
def test_a_real_small_model_writes_new_prompts_with_the_placeholder():
    llm = open_llm("local:HuggingFaceTB/SmolLM2-135M-Instruct", lambda: "cpu")
    ask = Ask("Write a caption like 'a photo of <CLASS>'.", 5, 1, known=frozenset({"a photo of <CLASS>"}))
    closed = {reply.text for reply in llm.ask(ask) if not reply.cut_off}
    assert len(closed) >= 3
    assert all(text.count("<CLASS>") == 1 for text in closed)
    assert "<INS>a photo of <CLASS></INS>" not in closed
