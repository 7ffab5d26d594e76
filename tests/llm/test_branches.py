import pytest
import torch

from ipo_tui.errors import Cancelled
from ipo_tui.llm.writer import CopiedBranches, SharedBranches, open_branches

PROMPT = [(7 * place) % 250 + 2 for place in range(300)]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def ignore(done, total):
    pass


def assert_stock(logits, model, tokens):
    with torch.no_grad():
        stock = model(torch.tensor([tokens], device=model.device)).logits[0, -1].cpu()
    torch.testing.assert_close(logits, stock, atol=2e-4, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("model_type", "options", "kind"),
    [
        ("llama", {}, SharedBranches),
        ("gpt2", {}, SharedBranches),
        ("mistral", {"sliding_window": 8}, CopiedBranches),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, CopiedBranches),
    ],
)
def test_each_branch_reads_as_if_it_stood_alone(tiny_model, model_type, options, kind, device):
    model = tiny_model(model_type, **options).to(device)
    branches = open_branches(model)
    assert type(branches) is kind
    assert_stock(branches.start(PROMPT, ignore), model, PROMPT)
    written = {0: [], 1: [], 2: []}
    for added in ({0: [5], 1: [6, 7], 2: [8]}, {0: [9, 10, 11], 2: [12]}, {2: [13], 1: [14]}):
        logits = branches.extend(added)
        for branch, tokens in added.items():
            written[branch] += tokens
            assert_stock(logits[branch], model, PROMPT + written[branch])


@pytest.mark.parametrize(
    ("second", "read"), [(PROMPT, 1), (PROMPT[:100], 1), (PROMPT[:290] + [3] * 400, 400), ([3, *PROMPT], 301)]
)
def test_only_what_differs_from_the_last_prompt_is_read(tiny_model, second, read):
    model = tiny_model()
    branches = open_branches(model)
    branches.start(PROMPT, ignore)
    branches.extend({0: [5], 1: [6]})
    lengths = []
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: lengths.append(inputs[0].numel())
    )
    logits = branches.start(second, ignore)
    assert sum(lengths) == read
    assert_stock(logits, model, second)
    assert_stock(branches.extend({0: [9]})[0], model, [*second, 9])


def test_a_pass_cancelled_between_layers_leaves_nothing_behind(tiny_model):
    model = tiny_model()
    branches = open_branches(model)

    def cancel(*_):
        raise Cancelled

    for prompt in (PROMPT[:50], PROMPT):
        with model.model.layers[1].register_forward_pre_hook(cancel), pytest.raises(Cancelled):
            branches.start(prompt, ignore)
        assert_stock(branches.start(prompt, ignore), model, prompt)
