from ipo_tui.data.selection import Sample, Selection, Skipped
from ipo_tui.data.summary import summarize
from ipo_tui.prompts.sets import ClassName
from tests.data.trees import selected, tree


def test_the_summary_has_classes_counts_skipped_files_and_warnings(tmp_path):
    folder = tmp_path / "parts"
    tree(
        folder,
        *(f"{split}/{label}/" for split in ("train", "test") for label in ("BentPin", "good", "NG_07")),
    )
    (folder / "test/good/0.png").write_bytes(b"")
    lines = summarize(selected(folder, shots=2, novel="NG_07"))
    assert lines[:7] == [
        "parts: 3 classes (2 base, 1 novel), 24 images",
        "Using 4 train, 0 val and 11 test images (split as given); 8 unused",
        " found  train   test  class",
        "     8      2      4  BentPin -> bent pin",
        "     8      2      3  good",
        "     8      0      4  NG_07 -> ng 07 (novel)",
        "Skipped 1 (empty file): test/good/0.png",
    ]
    assert lines[7].startswith("Warning: These names tell the model nothing: NG_07.")


def test_the_summary_stays_short_and_printable_whatever_the_data():
    classes = tuple(ClassName(f"\x1b[2J{index}\n" + "x" * 500, "name") for index in range(1000))
    samples = tuple(Sample("a.png", index, "") for index in range(1000))
    skipped = tuple(Skipped(f"{index}.txt", "no image extension") for index in range(5000))
    lines = summarize(Selection("big", "/", classes, (), samples, (), samples, skipped))
    assert len(lines) < 100
    assert all(line.isprintable() and len(line) < 200 for line in lines)
    assert lines[-2] == "… and 940 more"
    assert lines[-1].startswith("Skipped 5,000 (no image extension): 0.txt, 1.txt")
