import io
import json
import threading
from pathlib import Path

import pytest
from PIL import Image

from ipo_tui import paths
from ipo_tui.errors import UserError
from ipo_tui.llm.providers import open_captioner
from ipo_tui.settings import DEFAULT_CAPTIONER
from tests.llm.loopback import OVERFLOW, REFUSAL, Answer, Status, pictures_of, text_of

COLOURS = ["red", "green", "blue"]
TASK = "The images are paint samples."


@pytest.fixture
def images(tmp_path):
    files = [tmp_path / f"tabby_{index}.jpg" for index in range(3)]
    for file, colour in zip(files, COLOURS, strict=True):
        Image.new("RGB", (900, 600), colour).save(file, comment="tabby")
    return files


def sent_bytes(body):
    [picture] = pictures_of(body)
    return picture


def name_colour(body):
    pixel = Image.open(io.BytesIO(sent_bytes(body))).getpixel((0, 0))
    return COLOURS[pixel.index(max(pixel))]


def describe(spec, images, task=TASK):
    return sorted(open_captioner(spec, lambda: "cpu").describe(images, task), key=lambda reply: reply.index)


def test_a_service_describes_all_images_at_once(service, spec, images):
    everyone = threading.Barrier(3, timeout=20)

    def answer(body):
        everyone.wait()
        return f"<think>hm</think>\n{name_colour(body)}\n paint"

    service.default = answer
    assert [reply.text for reply in describe(spec, images)] == ["red paint", "green paint", "blue paint"]
    assert len(service.requests) == 3


def test_a_service_gets_small_bare_pixels_and_no_file_name(service, spec, images):
    describe(spec, images[:1])
    [body] = service.requests
    assert "tabby" not in json.dumps(body)
    assert b"tabby" not in sent_bytes(body)
    assert Image.open(io.BytesIO(sent_bytes(body))).size == (512, 341)
    assert TASK in text_of(body)
    assert "Do not name" in text_of(body)


def test_a_caption_is_paid_for_once_wherever_its_image_moves(service, spec, images):
    service.default = name_colour
    assert [reply.input_tokens for reply in describe(spec, images)] == [100] * 3
    moved = [image.rename(image.with_stem(f"moved{image.stem}")) for image in reversed(images)]
    again = [(reply.text, reply.input_tokens, reply.output_tokens) for reply in describe(spec, moved)]
    assert again == [("blue", 0, 0), ("green", 0, 0), ("red", 0, 0)]
    assert len(service.requests) == 3


def test_another_model_task_or_image_gets_its_own_caption(service, images):
    describe("openai:a", images[:1])
    describe("openai:b", images[:1])
    describe("openai:a", images[:1], task="")
    images[1].replace(images[0])
    describe("openai:a", images[:1])
    assert len(service.requests) == 4


def test_a_refusal_and_a_damaged_cache_file_are_asked_for_again(service, images):
    service.replies += [REFUSAL, "first", "second"]
    assert describe("openai:a", images[:1])[0].refused
    assert describe("openai:a", images[:1])[0].text == "first"
    [file] = (paths.cache_folder() / "captions").iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    assert describe("openai:a", images[:1])[0].text == "second"


def test_a_captioner_that_reasons_gets_more_room_and_nothing_cut_off_is_cached(service, images):
    service.replies += [
        Answer("", cut_off=True, usage=(9, 4160)),
        Answer("a red", cut_off=True, thought="Hm."),
        "red paint",
    ]
    assert [(x.text, x.output_tokens) for x in describe("openai:a", images[:1])] == [
        ("", 4160),
        ("a red", 20),
    ]
    assert describe("openai:a", images[:1])[0].text == "red paint"


def test_a_caption_arrives_though_the_cache_cannot_be_written(service, images):
    (paths.cache_folder() / "captions").touch()
    service.default = name_colour
    assert describe("openai:a", images[:1])[0].text == "red"


@pytest.mark.parametrize("fault", [Status(400, "Unsupported image."), OVERFLOW])
def test_captions_that_were_paid_for_arrive_before_anothers_failure(service, images, fault):
    service.default = lambda body: fault if name_colour(body) == "red" else name_colour(body)
    arrived = set()
    with pytest.raises(UserError):
        for reply in open_captioner("openai:a", lambda: "cpu").describe(images, TASK):
            arrived.add(reply.text)
    assert arrived == {"green", "blue"}


def test_a_thought_that_was_cut_off_is_no_caption(service, spec, images):
    service.replies += [Answer("The user wants me to", cut_off=True, usage=(9, 4160)), "red paint"]
    assert [reply.text for reply in describe(spec, images[:1])] == ["", "red paint"]


@pytest.mark.parametrize("size", [(3000, 10), (2, 450), (1, 20_000), (1, 1)])
def test_an_image_of_any_shape_gets_a_caption(tiny_vlm, tmp_path, size):
    Image.new("RGB", size, "red").save(tmp_path / "strip.png")
    [reply] = describe(tiny_vlm, [tmp_path / "strip.png"])
    assert reply.output_tokens > 0


def test_a_thin_image_is_sent_whole_and_with_no_colour_added(service, tmp_path):
    strip = Image.new("RGB", (3000, 10), "red")
    strip.paste("blue", (2700, 0, 3000, 10))
    strip.save(tmp_path / "strip.png")
    describe("openai:a", [tmp_path / "strip.png"])
    sent = Image.open(io.BytesIO(sent_bytes(service.requests[0])))
    assert sent.size == (512, 32)
    assert [*sent.getpixel((0, 0)), *sent.getpixel((511, 31))] == pytest.approx([255, 0, 0, 0, 0, 255], abs=5)


def test_a_text_model_is_refused_as_a_captioner(tiny_folder: Path, images):
    with pytest.raises(UserError, match="cannot chat about images"):
        describe(f"local:{tiny_folder}", images)


@pytest.mark.slow
@pytest.mark.parametrize(
    "task", ["", pytest.param(TASK, marks=pytest.mark.xfail(reason="the small model repeats the task"))]
)
def test_the_default_captioner_sees_colours(images, task):
    for reply, colour in zip(describe(DEFAULT_CAPTIONER, images, task), COLOURS, strict=True):
        assert colour in reply.text.lower()
    assert [reply.output_tokens for reply in describe(DEFAULT_CAPTIONER, images, task)] == [0] * 3
