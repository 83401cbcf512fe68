"""Every Redis key and channel. Celery's queues are lists named after their roles."""

LOG_TTL_S = 120
"""A log is deleted when its attempt ends. The TTL removes a log whose writer died."""

CANCELLED_TURNS = "errandry:cancelled"
LOGS = "errandry:log:*"
PROBE = "errandry:probe"


def worker_mark(name: str) -> str:
    """A log of one entry, which shows that this worker writes to this Redis."""
    return f"errandry:worker:{name}"


def events_channel(conversation_id: str) -> str:
    return f"errandry:events:{conversation_id}"


def echo_channel(wakeup_id: str) -> str:
    return f"errandry:echo:{wakeup_id}"


def dismissal_channel(approval_id: str) -> str:
    return f"errandry:dismissed:{approval_id}"


def raw_log(conversation_id: str, claim: int) -> str:
    """The model's text under one claim: a stream, and a channel of the same name."""
    return f"errandry:log:{conversation_id}:raw:{claim}"


def delta_log(conversation_id: str, stream: int) -> str:
    """One attempt's delta events: a stream, whose entries also go to the conversation's channel."""
    return f"errandry:log:{conversation_id}:deltas:{stream}"


def conversation_of(log: str) -> str:
    return log.split(":")[2]
