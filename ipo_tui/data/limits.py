"""How much input is accepted. Each limit is above what real data sets bring."""

MAX_PIXELS = 250_000_000  # phones reach 200 megapixels
MAX_IMAGE_BYTES = 2**30
MAX_TEXT_BYTES = 2**29  # a manifest, a split file or a classes file
MAX_IMAGES = 2_000_000  # ImageNet-1k has 1.3 million
MAX_CLASSES = 25_000  # ImageNet-21k has 21,841
MAX_PROMPTS = 10_000  # in a file that is injected
MAX_PROMPT_BYTES = 2**24
