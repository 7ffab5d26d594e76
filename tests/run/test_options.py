import pytest

from ipo_tui.errors import UserError
from ipo_tui.run.options import as_text, with_options
from ipo_tui.settings import DEFAULT_CAPTIONER, Budget, Price, Settings


def read(**options):
    return with_options(Settings("data"), options)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("budget", "$2", Budget(2, "usd")),
        ("budget", "0.50 USD", Budget(0.5, "usd")),
        ("budget", "$1,234,567.25", Budget(1_234_567.25, "usd")),
        ("budget", "200k", Budget(200_000, "tokens")),
        ("budget", "1.5M tokens", Budget(1_500_000, "tokens")),
        ("budget", "50,000", Budget(50_000, "tokens")),
        ("budget", "none", None),
        ("price", "$0.00001 / $5", Price(0.00001, 5)),
        ("shots", "all", "all"),
        ("shots", " 4 ", 4),
        ("task", "two\nlines", "two lines"),
    ],
)
def test_an_option_is_read_as_people_type_it_and_again_as_it_is_shown(name, text, value):
    assert getattr(read(**{name: text}), name) == value
    assert getattr(read(**{name: as_text(value)}), name) == value


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("budget", "0.5", "no budget"),
        ("budget", "0", "no budget"),
        ("budget", "2,5 usd", "no budget"),
        ("price", "3", "no price"),
        ("shots", "0", "--shots is 0"),
        ("val_shots", "all", "--val-shots is 'all'"),
        ("steps", "1.5", "whole number"),
        ("candidates", "65", "from 1 to 64"),
        ("metric", "f1", "choose one of accuracy, balanced"),
        ("dataset", " ", "Give the folder"),
    ],
)
def test_a_bad_option_is_refused_by_name(name, text, message):
    with pytest.raises(UserError, match=message):
        read(**{name: text})


def test_a_path_under_an_unknown_user_is_taken_as_it_stands():
    assert read(dataset="~no-such-user/photos").dataset.endswith("/~no-such-user/photos")


def test_the_default_model_follows_the_kind_and_a_chosen_one_stays():
    masks = {"kind": "segmentation"}
    default = with_options(Settings("d"), masks)
    assert default.model == "siglip"
    assert with_options(default, {"kind": "classification"}).model == "siglip2"
    assert with_options(Settings("d"), masks | {"model": "siglip2"}).model == "siglip2"
    assert with_options(Settings("d", model="clip"), masks).model == "clip"


def test_a_price_does_not_pass_to_another_llm():
    priced = read(llm="openai:a", price="1,5")
    assert with_options(priced, {"steps": "3"}).price == Price(1, 5)
    assert with_options(priced, {"llm": "openai:b"}).price is None


def test_captions_are_on_at_one_shot_and_off_at_sixteen_or_without_an_llm():
    assert read(shots="1").chosen_captioner == DEFAULT_CAPTIONER
    assert read(strategy="ipo").chosen_captioner == "none"
    assert read(shots="1", llm="none").chosen_captioner == "none"
