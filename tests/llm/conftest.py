"""Tiny random models that load in a moment."""

import pytest


@pytest.fixture(params=["openai:some-model", "anthropic:some-model"])
def spec(request):
    return request.param


@pytest.fixture(scope="session")
def tokenizer():
    """Byte-level, with the merges around tags that real tokenizers have."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    bytes_ = Tokenizer(models.BPE())
    bytes_.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytes_.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["[end]", "[user]"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    lines = ["<INS>a photo of <CLASS></INS>", "<INS>a map of <CLASS>, with A sketch</INS>"]
    bytes_.train_from_iterator(lines, trainer)
    template = "{% for message in messages %}[user]{{ message.content }}[end]{% endfor %}"
    return PreTrainedTokenizerFast(
        tokenizer_object=bytes_, eos_token="[end]", bos_token="[user]", chat_template=template
    )


@pytest.fixture(scope="session")
def tiny_model(tokenizer):
    """Builds a seeded random model of a transformers `model_type`."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    def build(model_type="llama", **options):
        config = AutoConfig.for_model(
            model_type,
            vocab_size=len(tokenizer),
            hidden_size=32,
            intermediate_size=64,
            num_hidden_layers=2,
            num_attention_heads=4,
            num_key_value_heads=2,
            max_position_embeddings=1024,
            initializer_range=0.2,
            bos_token_id=tokenizer.bos_token_id,
            eos_token_id=tokenizer.eos_token_id,
            **options,
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return AutoModelForCausalLM.from_config(config).eval()

    return build


@pytest.fixture(scope="session")
def tiny_folder(tiny_model, tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-llm")
    tiny_model().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
