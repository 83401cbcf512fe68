"""The tagged format of a model's reply. This package reads it; `errandry.replies.tags.writing` writes it."""

from errandry.replies.tags.fields import Delta
from errandry.replies.tags.parser import TagParser, parse
from errandry.replies.tags.reply import ParsedReply

__all__ = ["Delta", "ParsedReply", "TagParser", "parse"]
