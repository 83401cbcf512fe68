"""The tagged format of a model's reply. This package reads it; `errandry.tags.writing` writes it."""

from errandry.tags.fields import Delta
from errandry.tags.parser import TagParser, parse
from errandry.tags.reply import Reply

__all__ = ["Delta", "Reply", "TagParser", "parse"]
