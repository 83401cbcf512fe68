"""The parser worker: splits a reply into deltas as it is written, then validates and commits the stored copy.

It holds no claim. Deltas are numbered the same by any parser that reads the same raw log, and the commit is
guarded, so a second parser changes nothing and a dead one is simply replaced.
"""

import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial

import orjson

from errandry.bus import keys
from errandry.bus.bus import Bus
from errandry.bus.raw import RawReader
from errandry.conversation.context import tool_specs, user_facing_tools
from errandry.conversation.partials import join_partial
from errandry.conversation.retries import RetryDecision
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.formats.languages import language_code
from errandry.replies.repair import after_rejection
from errandry.replies.tags import Delta, ParsedReply, TagParser
from errandry.replies.validation import ValidReply, unless_open, validate_reply
from errandry.runtime import tracing
from errandry.runtime.crash_points import crash_point
from errandry.runtime.isolation import Crowded
from errandry.store import Refused, attempts, catalog
from errandry.tasks.footers import Footer, with_footer
from errandry_workers import reports
from errandry_workers.worker import Handler, Worker, WorkFailed

_SILENCE_S = 2

logger = logging.getLogger(__name__)


async def parse(worker: Worker, committing: set[int], turn_id: str, live: Json | None = None) -> None:
    """Follows the `live` attempt, if the wakeup names one, and then commits the stored reply."""
    stored = await (_follow(worker, turn_id, live) if live else _stored_reply(worker, turn_id))
    # Upkeep repeats the wakeup every 2 s until the commit, so a slow validation would take one slot after another.
    if stored and stored["reply"] is not None and stored["claim"] not in committing:
        committing.add(stored["claim"])
        try:
            await _commit(worker, turn_id, stored)
        finally:
            committing.remove(stored["claim"])


class _Deltas:
    """The deltas of one attempt. Without a `stream`, that attempt is over and they are dropped."""

    def __init__(self, bus: Bus, conversation_id: str, turn_id: str, attempt: int, stream: int | None) -> None:
        self.attempt, self.stream = attempt, stream
        self._bus = bus
        self._fields = {"conversation_id": conversation_id, "turn_id": turn_id, "attempt": attempt, "stream": stream}
        channel = keys.events_channel(conversation_id)
        self._log = bus.log(keys.delta_log(conversation_id, stream), channel) if stream else None

    def publish(self, deltas: Iterable[Delta]) -> None:
        if not (log := self._log):
            return
        for field, text in deltas:
            kind = {"type": "message.delta"} if field == "message" else {"type": "draft.delta", "field": field}
            log.append(orjson.dumps({**kind, **self._fields, "index": len(log.entries) + 1, "text": text}))
            crash_point("after delta")

    def close(self, void: bool) -> None:
        if self._log:
            self._log.close()
            if void and self._log.entries:
                self._bus.delete(self._log.key)


async def _follow(worker: Worker, turn_id: str, live: Json) -> Json | None:
    """Publishes deltas until the attempt ends, and returns the stored reply if there is one."""
    conversation_id, claim = live["conversation_id"], live["claim"]
    reports.describe_turn(turn_id, live)
    raw_key = keys.raw_log(conversation_id, claim)
    deltas = _Deltas(worker.bus, conversation_id, turn_id, live["attempt"], live["stream"])
    parser = TagParser(live["user_facing"], live["typed"])
    ending = stored = None
    try:
        with worker.bus.inbox(raw_key) as inbox:
            reader = RawReader(worker.bus, raw_key, inbox)
            while not ending and not worker.out_of_time:
                entries = await reader.read(_SILENCE_S)
                if entries is None:
                    # The raw log's writer may have died, or Redis may have lost it.
                    stored = await _stored_reply(worker, turn_id)
                    ending = _ending(stored, claim)
                for kind, text in entries or ():
                    ending = None if kind == "text" else kind
                    if kind == "void":
                        break
                    given = parser.feed(text) if kind == "text" else parser.close()
                    if (attempt := live["attempt"] + parser.withdrawals) != deltas.attempt:
                        withdraw = partial(attempts.withdraw_deltas, worker.db, turn_id, claim, attempt)
                        stream = await worker.retry(withdraw)
                        deltas.close(void=True)
                        deltas = _Deltas(worker.bus, conversation_id, turn_id, attempt, stream)
                    deltas.publish(given)
                    if kind == "stored":
                        # A withdrawal may have come after the row was read.
                        stored = jsontext.loads(text) | {"attempt": deltas.attempt, "stream": deltas.stream}
                        if live.get("footer"):
                            deltas.publish(_footer_deltas(parser.reply, live["footer"]))
    finally:
        deltas.close(void=ending == "void")
    if ending == "void":
        worker.bus.delete(raw_key)
    return stored if ending == "stored" else None


def _footer_deltas(reply: ParsedReply, footer: Footer) -> list[Delta]:
    whole = with_footer(footer, reply.draft or "", language_code(reply.language))
    rest = whole.removeprefix(reply.draft) if reply.draft else ""
    return [Delta("text", rest)] if rest and rest != whole else []


def _ending(stored: Json | None, claim: int) -> str | None:
    if not stored or stored["claim"] != claim:
        return "void"
    return None if stored["reply"] is None else "stored"


async def _stored_reply(worker: Worker, turn_id: str) -> Json | None:
    tool_calls = worker.settings.limits.tool_calls_per_message
    return await worker.retry(lambda: attempts.stored_reply(worker.db, turn_id, tool_calls))


async def _commit(worker: Worker, turn_id: str, stored: Json) -> None:
    conversation_id, claim = stored["conversation_id"], stored["claim"]
    reports.describe_turn(turn_id, stored)
    try:
        with tracing.span("commit_reply", stored["trace"]):
            ended = await worker.isolated(stored, _validate(worker, turn_id, stored))
    except Crowded:  # Upkeep sends the wakeup again.
        return
    except WorkFailed:
        raise
    except Exception as error:  # Otherwise upkeep would notify parsers for ever, and the turn would never end.
        logger.exception("The reply could not be validated or stored")
        failure = RetryDecision(
            "fail", "internal_error", f"An unexpected {type(error).__name__}. See the parser worker's log."
        )
        ended = await worker.retry(lambda: attempts.reject(worker.db, turn_id, claim, failure, None))
    worker.bus.delete(keys.raw_log(conversation_id, claim))
    worker.bus.delete(keys.delta_log(conversation_id, stored["stream"]))
    if ended and ended["error"]:
        raise WorkFailed(ended["error"]["code"])


async def _validate(worker: Worker, turn_id: str, stored: Json) -> Json | None:
    """Completes the turn if the reply is valid. Otherwise rejects it, and returns what `attempts.reject` does."""
    claim, reply = stored["claim"], stored["reply"]
    try:
        task = await worker.retry(lambda: catalog.task_version(worker.db, stored["task_version"]))
    except Refused:  # The conversation has just been deleted, and its version of the task with it.
        return None
    offered = tool_specs(stored["tools"])
    tools = {spec.name: spec for spec in offered or ()}
    validation = validate_reply(reply, stored["finish"], list(tools.values()), stored["has_draft"], task)
    if isinstance(validation, ValidReply):
        validation = unless_open(validation, stored["open_calls"])
    if isinstance(validation, ValidReply):
        tool = tools[validation.tool] if validation.tool else None
        if await worker.retry(lambda: attempts.complete(worker.db, turn_id, claim, validation, tool)):
            logger.info("Turn completed: %s", validation.outcome)
            reports.done(f"completed: {validation.outcome}")
        return None
    retry = after_rejection(validation, reply, stored["repaired"])
    logger.warning("Attempt ended with %s; retry decision: %s", retry.code, retry.action)
    tracing.note({"error.type": retry.code})
    shown = join_partial(TagParser(user_facing_tools(offered), task.is_typed).feed(reply))
    if ended := await worker.retry(lambda: attempts.reject(worker.db, turn_id, claim, retry, shown)):
        reports.will_retry(retry.code)
    return ended


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[Handler]:
    yield partial(parse, worker, set())
