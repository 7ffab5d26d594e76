"""Language models that propose prompts and describe images."""
