"""Plain visual phrases, for a class that nobody has described.

None names a thing. None names a colour either: a model finds "purple tones" in grey images.
"""

# A line pairs each quality with each noun.
_LINES = (
    "dark, pale: tones, patches, spots, stripes, lines, specks, streaks",
    "thin, wide, straight, curved, winding, parallel, diagonal, vertical, crossing, branching: lines",
    "a dark, a pale, a winding, a straight: band",
    "tiny, dense, scattered: specks, blocks",
    "round, rectangular, long narrow, irregular, pointed, overlapping: shapes",
    "a smooth, a rough, a grainy, a mottled, a wrinkled, a streaked, a speckled, a ridged: texture",
    "a plain, a glossy, a matte, a flat, a bumpy, a dark, a bright, a uniform, a fuzzy: surface",
    "a grid, a patchwork, a swirling, a checked, a radial, a striped: pattern",
    "sharp, soft, jagged, rounded: edges",
    "high, low: contrast",
)
PHRASES = tuple(
    f"{quality} {noun}"
    for qualities, nouns in (line.split(": ") for line in _LINES)
    for noun in nouns.split(", ")
    for quality in qualities.split(", ")
)
