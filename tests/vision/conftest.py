"""The tiny models, saved once for all tests of this package."""

import pytest

from tests.vision.tiny import tiny_open_clip, tiny_transformers


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {
        "open_clip": tiny_open_clip(folder / "open_clip"),
        "clip": tiny_transformers(folder / "clip", "clip"),
        "siglip": tiny_transformers(folder / "siglip", "siglip"),
    }
