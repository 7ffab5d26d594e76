"""A run on a Parquet data set, whose images are in the cache."""

import shutil

import pyarrow.parquet

from ipo_tui.data.readers import unpacked
from ipo_tui.paths import cache_folder


def test_a_run_gets_its_images_back_after_the_cache_is_deleted(cli, colours, tmp_path):
    files = sorted(colours.glob("*/*"))
    rows = [{"image": {"bytes": file.read_bytes()}, "label": file.parent.name} for file in files]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    cli.start(data=tmp_path / "a.parquet")
    unpacked.release()
    shutil.rmtree(cache_folder())
    cli.text("export", "r", tmp_path / "a.html")
    assert len(list(cache_folder().glob("unpacked/*/*/*-image"))) == len(files)
