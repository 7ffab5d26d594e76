"""The strategies that look for better prompts."""
