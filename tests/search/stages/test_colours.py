import pytest
from PIL import Image

from ipo_tui.search.stages.colours import colours_of, true_to


def plain(colour):
    return Image.new("RGB", (100, 100), colour)


def spotted(side):
    image = plain("navy")
    image.paste("yellow", (0, 0, side, side))
    return image


@pytest.mark.parametrize(
    "name", ["red", "orange", "yellow", "green", "blue", "purple", "white", "grey", "black"]
)
def test_a_plain_image_has_its_colour_and_no_other(name):
    assert colours_of([plain(name)]) == {name}


def test_a_speck_is_no_colour_of_an_image_and_a_spot_is():
    assert colours_of([spotted(5)]) == {"blue"}
    assert colours_of([spotted(20)]) == {"blue", "yellow"}


def test_one_odd_image_is_no_colour_of_a_class():
    assert colours_of([plain("red"), *[plain("green")] * 7]) == {"green"}
    assert colours_of([*[plain("red")] * 3, *[plain("green")] * 5]) == {"red", "green"}


def test_no_images_have_no_colours():
    assert colours_of([]) == frozenset()


def test_a_text_is_true_where_every_colour_in_it_is_there():
    classes = [frozenset({"green", "blue"}), frozenset({"green", "grey"})]
    texts = ["blue-green patches", "Gray roofs", "bright red", "a textured surface"]
    assert true_to(classes, texts).tolist() == [[True, False, False, True], [False, True, False, True]]
