"""With `--metric balanced`, every place that shows one figure for a prompt shows the mean recall."""

import shutil

import pytest

from ipo_tui.cli.main import main
from ipo_tui.export.markdown import markdown_report
from tests.ui.person import opened, watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


async def test_the_balanced_metric_is_the_figure_on_every_screen(new_run, colours, tmp_path, capsys):
    data = shutil.copytree(colours, tmp_path / "uneven")
    for colour, kept in (("blue", 4), ("green", 6), ("red", 8)):
        for path in sorted((data / colour).iterdir())[kept:]:
            path.unlink()
    folder = new_run(dataset=str(data), shots="all", novel="none", metric="balanced")
    async with watching(folder) as person:
        score = person.state.current_scores[person.state.best.id]
        balanced = f"{score.balanced:.1f}"
        assert balanced != f"{score.accuracy:.1f}"
        await person.sees(f"train {balanced}", f"balanced {balanced}")
        for key in "oS":
            await person.press(key)
            await person.sees(f"balanced accuracy {balanced}, loss")
            await person.press("escape")
    async with opened() as person:
        await person.sees(f" {balanced}   0  ", "a photo of <CLASS>")
    assert f"| {balanced} | {score.loss:.2f} | seed |" in markdown_report(folder.name, folder.state())
    main(["runs"])
    assert capsys.readouterr().out.splitlines()[-1].split()[3] == balanced
