"""The model client, for any OpenAI-compatible endpoint. See docs/models.md."""
