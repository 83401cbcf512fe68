"""The Celery workers: llm, parser, tools and upkeep."""
