"""Reads what a user said. The model does the reading; code and libraries check it."""
