"""Find readable text prompts for vision-language classifiers."""

__version__ = "0.1.0"
