import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.paths import cache_folder
from ipo_tui.prompts.protocols import silent
from ipo_tui.vision import cache
from ipo_tui.vision.embedder import Embedder, load_embedder, load_encoder
from tests.vision.stock import Stock, assert_same
from tests.vision.tiny import blotches, tiny_open_clip

TEXTS = [f"a photo of {number}" for number in range(100)]


class Watched:
    """An embedder whose model notes the size of each batch, and has room for `room` items."""

    def __init__(self, spec, progress=silent, fit="auto", precision="fp32", room=10**6):
        encoder = load_encoder(spec)
        self.embedder = Embedder(encoder, "cpu", precision, fit, progress)
        self.images, self.texts, self.refused = [], [], 0

        def watch(sizes):
            def hook(_, inputs):
                if len(inputs[0]) > room:
                    self.refused += 1
                    raise torch.OutOfMemoryError
                sizes.append(len(inputs[0]))

            return hook

        encoder.visual.embeddings.register_forward_pre_hook(watch(self.images))
        encoder.model.text_model.final_layer_norm.register_forward_pre_hook(watch(self.texts))


@pytest.fixture
def spec(models):
    return models["siglip"]


def test_nothing_is_embedded_twice_within_a_run_or_across_runs(spec, tmp_path):
    samples = blotches(tmp_path, [0] * 3)
    first, second = Watched(spec), Watched(spec)
    for watched in (first, first, second):
        images = watched.embedder.images(tmp_path, [*samples, samples[0]])
        texts = watched.embedder.texts(["a cat", "A  Cat", "a dog"])
    assert (first.images, first.texts, second.images, second.texts) == ([3], [2], [], [])
    assert_same(images, Stock(spec).images(tmp_path, [*samples, samples[0]]))
    assert_same(texts, Stock(spec).texts(["a cat", "a cat", "a dog"]))


def test_another_fit_or_precision_embeds_again(spec, tmp_path):
    samples = blotches(tmp_path, [0])
    runs = [
        Watched(spec),
        Watched(spec, fit="squash"),
        Watched(spec, fit="pad"),
        Watched(spec, precision="bf16"),
    ]
    for run in runs:
        run.embedder.images(tmp_path, samples)
        run.embedder.texts(["a cat"])
    assert [(run.images, run.texts) for run in runs] == [([1], [1]), ([], []), ([1], []), ([1], [1])]


def test_weights_are_named_by_their_content_and_architecture(tmp_path):
    def digest(name, **options):
        return load_encoder(tiny_open_clip(tmp_path / name, **options)).weights

    first = digest("one")
    assert digest("two") == first
    assert digest("one", seed=1) != first
    assert digest("two", quick_gelu=True) != first


def test_a_cancelled_pass_resumes_where_it_stopped(spec, tmp_path):
    def cancel(doing, done=0, total=0):
        if done:
            raise Cancelled

    samples = blotches(tmp_path, [0] * 40)
    first, second = Watched(spec, cancel), Watched(spec)
    with pytest.raises(Cancelled):
        first.embedder.images(tmp_path, samples)
    assert_same(second.embedder.images(tmp_path, samples), Stock(spec).images(tmp_path, samples))
    assert 0 < sum(first.images) == 40 - sum(second.images) < 40


def test_another_thread_is_served_while_progress_blocks(spec, tmp_path):
    served = []
    main = threading.current_thread()
    with ThreadPoolExecutor(1) as pool:

        def give_way(doing, done=0, total=0):
            if threading.current_thread() is main:
                served.append(pool.submit(embedder.texts, [f"draft {len(served)}"]).result(timeout=30))

        embedder = Watched(spec, give_way).embedder
        embedder.images(tmp_path, blotches(tmp_path, [0] * 40))
        embedder.texts(TEXTS)
    assert_same(torch.cat(served), Stock(spec).texts([f"draft {index}" for index in range(len(served))]))


def test_threads_that_want_the_same_texts_share_the_work(spec):
    watched = Watched(spec)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(watched.embedder.texts, [TEXTS] * 4))
    assert sum(watched.texts) == len(TEXTS)
    assert_same(torch.cat(results), Stock(spec).texts(TEXTS).repeat(4, 1))


def test_a_batch_that_does_not_fit_is_halved_and_stays_so(spec, tmp_path):
    watched, samples = Watched(spec, room=9), blotches(tmp_path, [0] * 48)
    assert_same(watched.embedder.images(tmp_path, samples), Stock(spec).images(tmp_path, samples))
    assert (watched.images, watched.refused) == ([8] * 6, 3)
    assert_same(watched.embedder.texts(TEXTS), Stock(spec).texts(TEXTS))


def test_a_device_with_no_room_for_one_text_says_so(spec):
    with pytest.raises(UserError, match="cpu is out of memory"):
        Watched(spec, room=0).embedder.texts(TEXTS)


def test_a_changed_or_missing_file_is_named_and_never_cached(spec, tmp_path):
    one, other = blotches(tmp_path, [0, 0])
    embedder = load_embedder(spec, "cpu", "fp32", "auto")
    with pytest.raises(UserError, match=r"0-1\.png has changed"):
        embedder.images(tmp_path, [replace(one, path=other.path)])
    with pytest.raises(UserError, match=r"gone\.png is missing"):
        embedder.images(tmp_path, [replace(one, path="gone.png")])
    assert_same(embedder.images(tmp_path, [one]), Stock(spec).images(tmp_path, [one]))


def test_only_the_latest_texts_stay_in_memory(spec, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_REMEMBERED", 10)
    watched = Watched(spec)
    assert_same(watched.embedder.texts(TEXTS), Stock(spec).texts(TEXTS))
    shutil.rmtree(cache_folder())
    watched.embedder.texts(TEXTS)
    assert sum(watched.texts) == 190


def test_no_input_gives_no_rows(spec, tmp_path):
    embedder = load_embedder(spec, "cpu", "fp32", "auto")
    assert embedder.texts([]).shape == embedder.images(tmp_path, []).shape == (0, 32)


@pytest.mark.parametrize("kind", ["siglip", "clip", "open_clip"])
def test_no_weights_are_copied_for_each_patch(models, kind, tmp_path):
    broadcast = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, call, types, args=(), kwargs=None):
            if call is torch.ops.aten.bmm.default and args[1].stride(0) == 0:
                broadcast.append(args[1].shape)
            return call(*args, **(kwargs or {}))

    embedder = load_embedder(models[kind], "cpu", "fp32", "auto")
    with Watch():
        embedded = embedder.images(tmp_path, blotches(tmp_path, [0] * 3))
    assert (len(embedded), embedded.requires_grad, broadcast) == (3, False, [])
