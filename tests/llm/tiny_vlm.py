"""The architecture of the GPU default, with seeded random weights and its own processor."""

_SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>"]
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{% for part in message.content %}"
    "{% if part.type == 'image' %}<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}"
    "{% endif %}{% endfor %}<|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n"
    "<think>{% if not enable_thinking %}</think>{% endif %}{% endif %}"
)


def tiny_qwen(folder):
    import torch
    import transformers as t
    from tokenizers import pre_tokenizers

    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    special = [*_SPECIAL, "<|image_pad|>", "<|video_pad|>"]
    vocabulary = {token: index for index, token in enumerate([*letters, *special])}
    tokenizer = t.Qwen3_5Tokenizer(vocabulary, [], eos_token="<|im_end|>", extra_special_tokens=special)
    size = {"shortest_edge": 64**2, "longest_edge": 128**2}
    images = t.Qwen2VLImageProcessor(patch_size=16, size=size)
    t.Qwen3VLProcessor(images, tokenizer, t.Qwen3VLVideoProcessor(), _TEMPLATE).save_pretrained(folder)
    small = {"hidden_size": 32, "intermediate_size": 64, "initializer_range": 0.2}
    text = {"vocab_size": len(tokenizer), "num_hidden_layers": 4, "max_position_embeddings": 4096}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 32}
    text |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
    text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    text["rope_parameters"] = {"rope_type": "default", "mrope_section": [2, 1, 1], "mrope_interleaved": True}
    config = t.Qwen3_5Config(
        text_config=small | text,
        vision_config=small
        | {"depth": 1, "num_heads": 2, "out_hidden_size": 32, "num_position_embeddings": 16},
        image_token_id=vocabulary["<|image_pad|>"],
        video_token_id=vocabulary["<|video_pad|>"],
        vision_start_token_id=vocabulary["<|vision_start|>"],
        vision_end_token_id=vocabulary["<|vision_end|>"],
        tie_word_embeddings=True,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        t.Qwen3_5ForConditionalGeneration(config).save_pretrained(folder)
    return f"local:{folder}"
