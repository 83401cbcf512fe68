"""The Celery workers: llm, parser, tools, files and upkeep."""
