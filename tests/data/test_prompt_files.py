from pathlib import Path

import pytest

from ipo_tui.data import limits
from ipo_tui.data.prompt_files import read_prompts
from ipo_tui.errors import UserError
from ipo_tui.export.tables import csv_text
from ipo_tui.prompts.text import mend

BOTH = [("a bad photo of a <CLASS>.",), ("the dog's <CLASS>, 2 m away",)]
A, B = "a bad photo of a {}.", "the dog's <CLASS>, 2 m away"
ROWS = csv_text(("prompt", "accuracy", "loss", "origin", "id"), [(x, 85.0, 0.5, "human", 3) for x in (A, B)])


def read(text):
    return [tuple(map(mend, each.templates)) for each in read_prompts(Path("p.txt"), text).prompt_sets]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n\n{B}\n",
        f'prompt\n{A}\n"{B}"\n',
        f"templates = [\n    '{A}',\n    # 'a <CLASS>',\n    \"{B}\",  # ours\n]\n",
        f"TEMPLATES = ('{A}', 'the dog\\'s <CLASS>, 2 m away')",
        f"lambda c: f'a bad photo of a {{c}}.',\nlambda c: f\"{B}\",",
        f"# Prompts\n1. {A}\n2) **{B}**",
        f'```yaml\ntemplates:\n  - "{A}"\n  - {B}\n```',
        f'["{A}", "{B}"]',
        f'{{"run": "r", "prompts": [{{"prompt": "{A}", "loss": 1}}, {{"prompt": "{B}"}}]}}',
        f'{{"prompt": "{A}"}}\n{{"prompt": "{B}"}}\n',
        ROWS,
        ROWS.partition("\n")[2],
        f"Our best\n\nID;Prompt\n1;{A}\n;\n2;{B}\n",
    ],
)
def test_a_list_gives_its_prompts_without_its_markers(text):
    assert read(text) == BOTH


@pytest.mark.parametrize(
    "prompt", ["3 <CLASS>s", "1.5 m of <CLASS>", "-<CLASS>-", "a <CLASS> #2", "<CLASS> | x"]
)
def test_a_prompt_that_only_looks_marked_stays_whole(prompt):
    assert read(prompt) == [(prompt,)]


def test_an_exported_row_gives_its_templates_and_says_what_it_lacks():
    text = csv_text(("prompt", "id"), [("- a <CLASS> | the <CLASS> (+9 class sentences, residual)", 1)])
    assert read(text) == [("- a <CLASS>", "the <CLASS>")]
    assert "only the templates of 1 prompt set" in read_prompts(Path("p.csv"), text).notes[0]


def test_a_comment_that_looks_like_a_prompt_is_mentioned():
    assert read_prompts(Path("p"), "a <CLASS>\n# my <CLASS>").notes == ["Comments in p are left out: line 2."]


def test_too_many_prompts_and_none_are_refused():
    with pytest.raises(UserError, match="limit of 10,000 prompts"):
        read("a <CLASS>\n" * (limits.MAX_PROMPTS + 1))
    with pytest.raises(UserError, match="has no prompt"):
        read('{"cat": ["a tabby"]}')
