"""A run's pixel rule, which is chosen from the values in its images, and warnings of images that it blanks.

numpy and Pillow are imported only to measure an image, so that reading a stored run needs neither.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ipo_tui.data.spelling import counted, some
from ipo_tui.settings import Settings, parse_pixel_range

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

    from ipo_tui.data.pixels import Decoded

_BACKDROPS = ("white", "black", "grey")  # in order of preference
_WHITES = (1, 255, 1023, 4095, 16383, 65535)  # floats, and sensors of 8 to 16 bits
_STRAY = 0.001  # the share of an image's values, at each end, that may be hot pixels or glints
_MEASURED = 2**20  # values of an image; more change no quantile
_UNIFORM, _FAINT = 16, 64  # of 255, between the darkest and the brightest value
_NO_DATA_TAG, _NO_DATA_SIZE = 42113, 1e30  # GDAL's tag; without it, rasters mark gaps with a huge float
_NO_DATA = (-9999, -32768)  # or with one of these


@dataclass(frozen=True)
class PixelRule:
    pixel_range: tuple[float, float] | None = None  # black and white above 8 bits; None scales each file
    backdrop: str = "white"  # behind what is transparent
    as_shown: bool = False  # apply colour profiles and channels, skip blank frames, keep long images whole

    @staticmethod
    def of(settings: Settings) -> "PixelRule":
        backdrop = PixelRule.backdrop if settings.backdrop == "auto" else settings.backdrop
        as_shown = settings.as_shown and settings.fit != "stock"
        return PixelRule(parse_pixel_range(settings.pixel_range), backdrop, as_shown)

    def onto(self, settings: Settings) -> Settings:
        """`settings` with this rule in place of "auto", so that every later model loads with the rule."""
        if settings.pixel_range == "auto" and self.pixel_range:
            settings = replace(settings, pixel_range=self.range_text)
        if settings.backdrop == "auto" and self.backdrop != PixelRule.backdrop:
            settings = replace(settings, backdrop=self.backdrop)
        return replace(settings, as_shown=self.as_shown)

    @property
    def range_text(self) -> str:
        return ",".join(repr(end).removesuffix(".0") for end in self.pixel_range or ())


PLAIN = PixelRule()  # for runs that were stored without a rule
SHOWN = PixelRule(as_shown=True)  # for ordinary images


@dataclass(frozen=True)
class Exposure:
    """The range of values in one image."""

    values: tuple[float, float] | None = None  # the lowest and highest, in a file of over 8 bits
    contrasts: dict[str, int] = field(default_factory=dict)  # in any other file: on each backdrop
    first_page: "Exposure | None" = None  # in a file with several pages
    white: float = 255  # the value of white, if the run has no pixel range

    def under(self, as_shown: bool) -> "Exposure":
        return self if as_shown else self.first_page or self


def measure(image: "ImageFile") -> Exposure:
    """Decodes an opened image, and gives its exposure."""
    from ipo_tui.data.pixels import decode, decode_shown, has_pages

    no_data, paged = float(getattr(image, "tag_v2", {}).get(_NO_DATA_TAG, "nan")), has_pages(image)
    shown = _exposure(decode_shown(image), no_data)
    return replace(shown, first_page=_exposure(decode(image), no_data)) if paged else shown


def _exposure(decoded: "Decoded", no_data: float) -> Exposure:
    import numpy as np

    from ipo_tui.data.pixels import flattened, own_white

    picture, values = decoded
    if values is None:
        backdrops = _BACKDROPS if picture.has_transparency_data else _BACKDROPS[:1]
        contrasts = [int(np.ptp(np.asarray(flattened(picture, each)))) for each in backdrops]
        return Exposure(None, dict(zip(_BACKDROPS, contrasts * len(_BACKDROPS), strict=False)))
    white = own_white(picture.mode, values, sensors=True)
    step = int((values.size / _MEASURED) ** 0.5) + 1
    values = values[::step, ::step]
    values = np.sort(values[(np.abs(values) < _NO_DATA_SIZE) & ~np.isin(values, (no_data, *_NO_DATA))])
    if not values.size:
        return Exposure(None, dict.fromkeys(_BACKDROPS, 0))
    below = values[: np.searchsorted(values, _WHITES[-1])]
    if values[-1] == _WHITES[-1] and below.size > values.size / 2 and below[0] < below[-1] <= _WHITES[-2]:
        values = below  # no sensor of fewer bits gives the file's highest value, so it marks faults or gaps
    stray = min(int(values.size * _STRAY) + 3, values.size // 2)
    if values[stray] >= values[-1 - stray]:  # the stray values are all that the image shows
        stray = 0
    return Exposure((float(values[stray]), float(values[-1 - stray])), white=white)


def choose_rule(exposures: Collection[Exposure], settings: Settings) -> PixelRule:
    """The pixel rule for a new run with these images. Values in `settings` take precedence."""
    given = PixelRule.of(replace(settings, as_shown=True))
    exposures = [each.under(given.as_shown) for each in exposures]

    def faint_on(backdrop: str) -> int:
        return sum(each.contrasts.get(backdrop, _FAINT) < _FAINT for each in exposures)

    return PixelRule(
        given.pixel_range or _range([each.values for each in exposures if each.values]),
        min(_BACKDROPS, key=faint_on) if settings.backdrop == "auto" else given.backdrop,
        given.as_shown,
    )


def exposure_warnings(exposures: Mapping[str, Exposure], rule: PixelRule) -> list[str]:
    """Warnings of the images, given by path, that the rule leaves dark, blank or clipped."""
    uniform, clipped, unscaled = [], [], []
    for path in sorted(exposures):
        each = exposures[path].under(rule.as_shown)
        low, high = rule.pixel_range or (0, each.white)
        if each.values and not rule.pixel_range and not rule.as_shown:
            unscaled.append(path)
            continue
        if each.values:
            contrast = (min(each.values[1], high) - max(each.values[0], low)) * 255 / (high - low)
            if each.values[0] < low or each.values[1] > high:
                clipped.append(path)
        else:
            contrast = each.contrasts[rule.backdrop]
        if contrast <= _UNIFORM:
            uniform.append(path)
    warnings = []
    if unscaled:
        warnings.append(
            f"The run has no --pixel-range for {counted(len(unscaled), 'image')} of over 8 bits, which may "
            f"come out dark: {some(unscaled, 3)}."
        )
    if uniform:
        warnings.append(
            f"The model sees {counted(len(uniform), 'image')} as nearly uniform, blank or dark: "
            f"{some(uniform, 3)}. 16-bit files may need --pixel-range, and transparent ones --backdrop."
        )
    if clipped:
        warnings.append(
            f"Values outside --pixel-range {rule.range_text} are lost in {counted(len(clipped), 'image')}: "
            f"{some(clipped, 3)}."
        )
    return warnings


def _range(values: Collection[tuple[float, float]]) -> tuple[float, float] | None:
    """From 0 to the next usual white if the values fill a quarter of that range, and else their own range."""
    if not values:
        return None
    low, high = min(low for low, _ in values), max(high for _, high in values)
    white = float(next((white for white in _WHITES if high <= white), high))
    if low == high or (low >= 0 and high - low >= white / 4):
        return 0.0, white
    return low, high
