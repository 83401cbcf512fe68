"""What was seen from outside the system: by its clients, its tools and its model. Times are `time.time()`."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

CHAT, MCP = "OpenAI's protocol", "MCP"


@dataclass
class Message:
    conversation_id: str
    mark: str
    """Begins the text, and is in no other message."""
    sent_at: float
    role: str
    gets_turn: bool
    debounce_s: float
    accepted_at: float = math.inf
    answers: list = field(default_factory=list)
    """The body of each 202, all under one Idempotency-Key."""


@dataclass
class Request:
    """A message that was sent through an adapter, as often as its client had to."""

    protocol: str
    user: str
    mark: str
    is_over: bool = False
    shown: str = ""
    error: str | None = None


@dataclass
class Enclosure:
    """A file that came with a message, or a document of the knowledge that it asks for."""

    kind: str
    text: str


@dataclass
class CaseRun:
    should_pass: dict = field(default_factory=dict)
    """By the mark of each case, which is also its name."""
    ids: list = field(default_factory=list)
    """From each 202, all under one Idempotency-Key."""
    status: str = "running"
    error: dict | None = None
    results: dict = field(default_factory=lambda: defaultdict(list))
    """By mark: each different result that was seen."""


@dataclass
class Stop:
    """A request that may cancel turns: a cancel of one, an interrupting message or a pause."""

    conversation_id: str
    turn_id: str | None
    pause: bool
    sent_at: float
    answered_at: float = math.inf


@dataclass
class Schedule:
    conversation_id: str
    mark: str
    repeats: bool
    cancel_on_reply: bool
    id: str | None = None
    accepted_at: float = math.inf
    deleted_at: float = math.inf


@dataclass
class Decision:
    approval_id: str | None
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
    requests: list = field(default_factory=list)
    subjects: dict = field(default_factory=dict)
    """By the mark of a message to the assistant: the task that it is about."""
    enclosures: dict = field(default_factory=dict)
    """By a message's mark."""
    case_runs: list = field(default_factory=list)
    turns_seen: set = field(default_factory=set)
    """The turns that a client has seen end: by id, or by mark through an adapter. There are a few more than these."""
    stops: list = field(default_factory=list)
    schedules: list = field(default_factory=list)
    decisions: list = field(default_factory=list)
    deliveries: list = field(default_factory=list)
    streams: list = field(default_factory=list)
    """For each reader: its conversation, and its events over all its connections."""
    replies: dict = field(default_factory=lambda: defaultdict(list))
    """By a message's mark: the `message`, `title` and `text` of every reply that the model began for it."""
    readings: dict = field(default_factory=dict)
    """By the number of a model call: the marks, receipts and enclosures in its prompt."""
    prompted_as: dict = field(default_factory=dict)
    """By the same number: the task whose instruction was in its prompt."""
    surprises: list = field(default_factory=list)
    """Answers that no client should get, and processes that ended by themselves."""
    counts: Counter = field(default_factory=Counter)
