"""What was seen from outside the system: by its clients, its tools and its model. Times are `time.monotonic()`."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Message:
    conversation_id: str
    mark: str
    """Begins the text, and is in no other message."""
    sent_at: float
    accepted_at: float = math.inf
    answers: list = field(default_factory=list)
    """The body of each 202, all under one Idempotency-Key."""
    may_be_cancelled: bool = False


@dataclass
class Decision:
    approval_id: str
    approve: bool
    tool: str
    arguments: dict
    """As shown to the client, or as it edited them."""
    sent_at: float
    status: int | None = None


@dataclass
class Delivery:
    """A request that a tool received."""

    tool: str
    key: str
    arguments: dict
    received_at: float
    status: int
    receipt: str


@dataclass
class Ledger:
    messages: list = field(default_factory=list)
    decisions: list = field(default_factory=list)
    deliveries: list = field(default_factory=list)
    streams: list = field(default_factory=list)
    """For each reader: its conversation, and its events over all its connections."""
    replies: dict = field(default_factory=lambda: defaultdict(list))
    """By a message's mark: the `message`, `title` and `text` of every reply that the model began for it."""
    surprises: list = field(default_factory=list)
    """Answers that no client should get, and processes that ended by themselves."""
    counts: Counter = field(default_factory=Counter)
