"""How all the images of a run become 8-bit RGB."""

from dataclasses import dataclass, replace

from ipo_tui.settings import Settings, parse_pixel_range


@dataclass(frozen=True)
class PixelRule:
    pixel_range: tuple[float, float] | None = (
        None  # black and white in files of over 8 bits; None: each its own
    )
    backdrop: str = "white"  # behind what is transparent
    as_shown: bool = False  # with its colour profile and channels, past blank frames, and whole if it is long

    @staticmethod
    def of(settings: Settings) -> "PixelRule":
        backdrop = PixelRule.backdrop if settings.backdrop == "auto" else settings.backdrop
        as_shown = settings.as_shown and settings.fit != "stock"
        return PixelRule(parse_pixel_range(settings.pixel_range), backdrop, as_shown)

    def onto(self, settings: Settings) -> Settings:
        """What `settings` leave at auto becomes this rule's, so that every later model loads with it."""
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
