"""Classes files and sweep files, as people write and lose them."""

import pytest

from ipo_tui.errors import UserError
from ipo_tui.experiments.plan import read_sweep_file
from ipo_tui.prompts.protocols import silent
from ipo_tui.run.creation import create_run, select_for
from ipo_tui.settings import Settings
from tests.data.trees import tree, warning


@pytest.fixture
def described(tmp_path):
    def described(text="label,name,description\na,apple,red and round\n"):
        (tmp_path / "classes.csv").write_text(text)
        return Settings(str(tree(tmp_path / "data", "a/", "b/")), classes=str(tmp_path / "classes.csv"))

    return described


@pytest.mark.parametrize(
    "header", ["label,name,descripton", "label,Descriptoin 1,notes", "lable,name,description", "label,nmae,x"]
)
def test_a_mistyped_column_is_refused_with_its_right_name(described, header):
    with pytest.raises(UserError, match=r"if it means (description|label|name), call it that"):
        select_for(described(f"{header}\na,apple,red\n"), None, silent)


def test_any_other_column_is_mentioned(described):
    assert "unread: looks." in warning(
        select_for(described("label,name,looks\na,x,red\n"), None, silent), "unread"
    )


def test_carrying_over_needs_no_classes_file(described, tmp_path):
    settings = described()
    first = create_run(settings, select_for(settings, None, silent))
    (tmp_path / "classes.csv").unlink()
    apple = select_for(settings, first, silent).classes[0]
    assert (apple.name, apple.descriptions) == ("apple", ("red and round",))


def test_a_sweep_takes_settings_spelled_as_flags(tmp_path):
    text = 'sets = ["my-set"]\n[settings]\nval-shots = 2\n[vary]\nreply-tokens = [1]\n'
    text += "[set.my-set]\nval-shots = 3\n"
    (file := tmp_path / "a.toml").write_text(text)
    sweep = read_sweep_file(file)
    assert (sweep.settings, sweep.vary) == ({"val_shots": 2}, {"reply_tokens": [1]})
    assert sweep.set == {"my-set": {"val_shots": 3}}
    file.write_text(text + "val_shots = 4\n")
    with pytest.raises(UserError, match="given twice"):
        read_sweep_file(file)
