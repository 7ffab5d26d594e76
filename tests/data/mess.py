"""Copies a data set in CoOp's layout as people really keep theirs, with the same pictures in it.

python -m tests.data.mess CLEAN_FOLDER NEW_FOLDER
"""

import csv
import json
import shutil
import sys
from pathlib import Path

import pillow_heif
from PIL import ExifTags, Image

SPLIT_FOLDERS = {"train": "Train", "val": "validation", "test": "TEST"}


def _copy(source, stem):
    return shutil.copy(source, f"{stem}.jpg")


def _upper_case(source, stem):
    return shutil.copy(source, stem.parent / f"{stem.name.upper()}.JPG")


def _spaces_and_accents(source, stem):
    name = stem.name.replace("_", " ").replace("e", "e\u0301")
    return shutil.copy(source, stem.parent / f"{name}.jpeg")


def _link(source, stem):
    Path(f"{stem}.jpg").symlink_to(source.resolve())
    return f"{stem}.jpg"


def _saved(suffix, change=lambda image: image, **options):
    def save(source, stem):
        with Image.open(source) as image:
            change(image.convert("RGB")).save(f"{stem}{suffix}", **options)
        return f"{stem}{suffix}"

    return save


def _lying_on_its_side():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return _saved(
        ".PNG", lambda image: image.transpose(Image.Transpose.ROTATE_90), exif=exif, compress_level=0
    )


_HEIC = _saved(".HEIC", quality=-1, chroma=444, matrix_coefficients=0)
_WRITERS = (
    _copy,
    _upper_case,
    _spaces_and_accents,
    _link,
    _saved(".png", lambda image: image.convert("RGBA"), compress_level=0),
    _saved(".webp", lossless=True, method=0, quality=0),
    _saved(".tiff", compression="tiff_lzw"),
    _saved(".tif", lambda image: image.convert("CMYK")),
    _lying_on_its_side(),
)


def messy_copy(clean: Path, folder: Path) -> tuple[Path, Path]:
    """Gives a folder of class folders, and a manifest of it. Every format in it is lossless."""
    pillow_heif.register_heif_opener()
    (split_file,) = clean.glob("split_*.json")
    listed = json.loads(split_file.read_text())
    (images,) = (child for child in clean.iterdir() if (child / listed["train"][0][0]).exists())
    top = folder / "données (copy)"
    rows = []
    for split, part in listed.items():
        for path, _, name in part:
            label = name.replace(" ", "_")
            place = top / "export 2" / SPLIT_FOLDERS[split] / (label.lower() if split == "test" else label)
            place.mkdir(parents=True, exist_ok=True)
            write = _HEIC if len(rows) % 100 == 0 else _WRITERS[len(rows) % len(_WRITERS)]
            written = Path(write(images / path, place / Path(path).stem))
            rows.append([SPLIT_FOLDERS[split], label, str(written.relative_to(folder)).replace("/", "\\")])
    _litter(top, images / listed["train"][0][0])

    manifest = folder / "Liste des images.csv"
    with manifest.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Images, exported"], [], ["SPLIT", " Label", "Path"]])
        writer.writerows([*reversed(rows[100:]), ["", "", ""], *rows[:100], []])
    return top, manifest


def _litter(top, image):
    for place in list(top.glob("*/*/*")):
        (place / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
        (place / "._photo.jpg").write_bytes(b"\0\5\x16\7")
        (place / ".ipynb_checkpoints").mkdir()
        shutil.copy(image, place / ".ipynb_checkpoints" / "photo-checkpoint.jpg")
        (place / "cut short.jpg").write_bytes(image.read_bytes()[:1000])
    (top / "__MACOSX" / "export 2").mkdir(parents=True)
    shutil.copy(image, top / "__MACOSX" / "export 2" / "photo.jpg")
    (top / "notes.txt").write_text("from the old laptop")


if __name__ == "__main__":
    print(*messy_copy(Path(sys.argv[1]), Path(sys.argv[2])), sep="\n")
