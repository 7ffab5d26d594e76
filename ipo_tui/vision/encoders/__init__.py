"""Vision-language models, through the libraries that load them."""
