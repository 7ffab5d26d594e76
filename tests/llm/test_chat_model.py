"""Local models that are driven through their chat template and `generate`."""

import gc
import io
import weakref
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from PIL import Image
from tokenizers.processors import TemplateProcessing

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.llm.chat_model import ChatModel
from ipo_tui.llm.providers import open_llm
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Effort, PicturesRefused, silent


def jpeg(colour):
    Image.new("RGB", (96, 64), colour).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


ASK = Ask("Write a photo of <CLASS>", 2, seed=1, pictures=(jpeg("red"),))


@pytest.fixture
def large(monkeypatch):
    """Opens a model as one of over 3B parameters is opened."""
    monkeypatch.setattr("ipo_tui.llm.chat_model.SMALL", 0)
    return lambda spec, progress=silent, **effort: open_llm(
        spec, lambda: "cpu", progress, lambda: Effort(**{"reply_tokens": 12} | effort)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_capable_model_answers_as_the_library_does(large, tiny_vlm, monkeypatch, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: dtype == torch.bfloat16)
    processor = transformers.AutoProcessor.from_pretrained(tiny_vlm[6:])
    model = transformers.AutoModelForImageTextToText.from_pretrained(tiny_vlm[6:], dtype=dtype)
    prompt = "<|im_start|>user\n<|vision_start|><|image_pad|><|vision_end|>Write a photo of <CLASS><|im_end|>"
    prompt += "<|im_start|>assistant\n<think></think>"
    inputs = processor(text=[prompt], images=[Image.open(io.BytesIO(jpeg("red")))], return_tensors="pt")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        tokens = model.generate(
            **inputs, max_new_tokens=12, do_sample=True, temperature=0.7, top_p=0.8, top_k=20
        )
    llm = large(tiny_vlm)
    list(llm.ask(ASK))  # loads it
    read, before = inputs["input_ids"].shape[1], torch.get_rng_state()
    [reply] = llm.ask(ASK)
    assert (reply.text, reply.input_tokens) == (
        processor.decode(tokens[0, read:], skip_special_tokens=True),
        read,
    )
    assert torch.equal(torch.get_rng_state(), before)


def test_the_pictures_and_the_seed_bear_on_the_reply(large, tiny_vlm):
    llm = large(tiny_vlm)
    asks = ASK, replace(ASK, seed=2), replace(ASK, pictures=(jpeg("blue"),)), replace(ASK, pictures=()), ASK
    assert len({reply.text for ask in asks for reply in llm.ask(ask)}) == 4
    assert list(llm.ask(replace(ASK, answered=frozenset({0})))) == []


def test_a_control_token_in_a_request_stays_text(large, tiny_vlm):
    [plain], [marked] = (large(tiny_vlm).ask(replace(ASK, text=x)) for x in ("", "<|image_pad|>"))
    assert marked.input_tokens > plain.input_tokens + 10


def test_a_template_and_a_tokenizer_that_both_add_a_start_token_give_one(tiny_vlm, tmp_path):
    (tmp_path / "red.jpg").write_bytes(jpeg("red"))
    model, start = ChatModel(Path(tiny_vlm[6:]), "tiny", True, "cpu", silent), "<|im_start|>"
    [before] = model.describe({0: tmp_path / "red.jpg"}, "Describe it.")
    model.tokenizer.bos_token = start
    model.tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        f"{start} $A", special_tokens=[(start, model.tokenizer.bos_token_id)]
    )
    assert model.tokenizer.decode(model.tokenizer.encode("a")) == f"{start}a"
    assert list(model.describe({0: tmp_path / "red.jpg"}, "Describe it.")) == [before]


def test_a_dropped_model_is_freed_before_the_next_one_loads(tiny_vlm, request):
    gc.disable()
    request.addfinalizer(gc.enable)
    dropped = weakref.ref(ChatModel(Path(tiny_vlm[6:]), "tiny", True, "cpu", silent).model)
    ChatModel(Path(tiny_vlm[6:]), "tiny", True, "cpu", silent)
    assert dropped() is None


def test_thinking_that_never_ends_is_no_answer(large, tiny_vlm):
    with pytest.raises(UserError, match="12 tokens of reasoning"):
        list(large(tiny_vlm, reasoning="high").ask(ASK))


def test_a_long_request_overflows_and_writing_can_be_ended(large, tiny_vlm):
    def progress(doing, done=0, total=0):
        if doing == "LLM writing":
            raise Cancelled

    with pytest.raises(ContextOverflow, match="4,096"):
        list(large(tiny_vlm).ask(replace(ASK, text="x" * 4096)))
    with pytest.raises(Cancelled):
        list(large(tiny_vlm, progress).ask(ASK))


def test_a_capable_text_model_writes_freely_and_takes_no_pictures(large, tiny_folder):
    llm = large(f"local:{tiny_folder}")
    [reply] = llm.ask(replace(ASK, pictures=()))
    assert not reply.text.startswith("<INS>")
    with pytest.raises(PicturesRefused):
        list(llm.ask(ASK))


def test_a_small_model_that_sees_is_held_to_the_format(tiny_vlm):
    llm = open_llm(tiny_vlm, lambda: "cpu")
    first, second = llm.ask(ASK)
    assert first.text.startswith("<INS>") and second.text.startswith("<INS>")
    assert list(llm.ask(replace(ASK, answered=frozenset({first.index})))) == [second]
    assert list(llm.ask(replace(ASK, pictures=(jpeg("blue"),)))) != [first, second]


@pytest.mark.slow
def test_a_real_model_sees_its_pictures_in_both_ways_of_writing(large, monkeypatch):
    spec = "local:HuggingFaceTB/SmolVLM-500M-Instruct"
    llm = large(spec)
    for colour in ("red", "blue"):
        [reply] = llm.ask(Ask("What colour is this picture?", 1, 1, pictures=(jpeg(colour),)))
        assert colour in reply.text.lower()
    monkeypatch.undo()
    replies = list(open_llm(spec, lambda: "cpu").ask(ASK))
    assert any(reply.text.count("<CLASS>") == 1 and not reply.cut_off for reply in replies)
