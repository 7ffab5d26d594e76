import pytest

from ipo_tui.data.class_files import apply_class_file
from ipo_tui.data.labels import LabelIndex, name_warnings, readable_names
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import ClassName

CLASSES = [ClassName("NG_07", "ng 07"), ClassName("007", "007"), ClassName("Good", "good")]


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("Golden_Retriever", "golden retriever"),
        ("AnnualCrop", "annual crop"),
        ("001.Black_footed_Albatross", "black footed albatross"),
        ("100.Brown_Pelican", "brown pelican"),
        ("n02085620-Chihuahua", "chihuahua"),
        ("Tomato___Late_blight", "tomato late blight"),
        ("USBCable", "usb cable"),
        ("NoDefect", "no defect"),
        ("CrèmeBrûlée", "crème brûlée"),
        ("iPhone", "iphone"),
        ("McLaren", "mclaren"),
        ("LEDs", "leds"),
        ("t-shirt", "t-shirt"),
        ("747_jet", "747 jet"),
        ("0.5mm_screw", "0.5mm screw"),
        ("n01440764", "n01440764"),
        ("___", "___"),
    ],
)
def test_a_label_becomes_words(label, name):
    assert readable_names([label, "other"])[0] == name


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["1_cat", "2_dog"], ["cat", "dog"]),
        (["1_euro", "2_euro"], ["1 euro", "2 euro"]),
        (["2_pin_plug", "3_wire_cable"], ["2 pin plug", "3 wire cable"]),
    ],
)
def test_a_leading_number_goes_only_where_it_numbers_the_classes(labels, names):
    assert readable_names(labels) == names


@pytest.mark.parametrize("label", ["0", "n01440764", "NG_07", "class_3", "Label12", "9f8a7b", "A"])
def test_a_name_that_means_nothing_gets_a_warning(label):
    (text,) = name_warnings([ClassName(label, *readable_names([label]))])
    assert f"nothing: {label}." in text


def test_real_words_get_no_warning():
    assert name_warnings([ClassName(name, name) for name in ("ox", "猫", "boeing 747", "t-shirt")]) == []


def test_two_classes_with_one_name_are_reported():
    (text,) = name_warnings([ClassName("SeaLake", "sea lake"), ClassName("sea_lake", "Sea Lake")])
    assert '"sea lake" (SeaLake, sea_lake)' in text


def applied(tmp_path, text):
    (tmp_path / "classes.csv").write_text(text, encoding="utf-8")
    return apply_class_file(str(tmp_path / "classes.csv"), CLASSES)


@pytest.mark.parametrize(
    "text",
    [
        'label,name,description\nNG_07,Dented Can,"bent, dull"\nNG_07,,crushed\n007,lid,\n',
        'label,name,descriptions\nNG_07,Dented Can,"bent, dull\ncrushed"\n007,lid\n',
        "\ufeffOur classes\n\nName;Folder;Description 1;Description 2\n"
        "Dented Can;ng 07;bent, dull;crushed\nlid;7\n",
        "007\tlid\nNG_07\tDented Can\tbent, dull\tcrushed\n",
    ],
)
def test_a_classes_file_gives_names_and_descriptions_and_keeps_the_labels(tmp_path, text):
    named = [ClassName("NG_07", "Dented Can", ("bent, dull", "crushed")), ClassName("007", "lid"), CLASSES[2]]
    assert applied(tmp_path, text) == (named, [])


def test_descriptions_need_no_name_and_unknown_labels_are_reported(tmp_path):
    classes, warnings = applied(tmp_path, "label,description\nGood,shiny\nNG_70,dull\n")
    assert classes[2] == ClassName("Good", "good", ("shiny",))
    assert warnings == ["classes.csv has labels that the data lacks: NG_70."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,name\ncat,tabby\n", "none of the data's labels; write NG_07, 007, Good"),
        ("label,name\n007,lid\n007,cap\n", 'line 3 calls 007 "cap"'),
        ("label,name,description\n007,lid,round, flat\n", "line 2 has 4 cells"),
        ("dented can\nlid\n", "names the columns label and name"),
    ],
)
def test_a_classes_file_that_does_not_fit_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        applied(tmp_path, text)


def test_a_number_finds_the_label_of_equal_value_not_of_equal_digits():
    index = LabelIndex([ClassName(label, label) for label in ("1", "10", "15", "0")])
    assert [index.find(text) for text in ("1.0", "010", "1.5", "-1", "0.0")] == [[0], [1], [], [], [3]]
