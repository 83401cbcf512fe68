"""The parser worker: splits a reply into deltas as it is written, then judges and commits the stored copy.

It holds no claim. Deltas are numbered the same by any parser that reads the same raw log, and the commit is
guarded, so a second parser changes nothing and a dead one is simply replaced.
"""

import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial

import orjson

from errandry import logs, tracing
from errandry.bus import keys
from errandry.bus.raw import RawReader
from errandry.bus.writer import Log
from errandry.crash_points import crash_point
from errandry.effects import Json
from errandry.partials import join_partial
from errandry.setbacks import Setback, after_rejection
from errandry.situation import ToolSpec
from errandry.store import attempts
from errandry.tags import Delta, TagParser
from errandry.verdicts import Accepted, judge
from errandry_workers.process import Handler
from errandry_workers.worker import Worker, WorkFailed

_SILENCE_S = 2

logger = logging.getLogger(__name__)


async def parse(worker: Worker, turn_id: str, live: Json | None = None) -> None:
    """The llm worker's bell names the `live` attempt. Upkeep's comes when only the commit is left to do."""
    if live and not await _follow(worker, turn_id, live):
        return
    stored = await _stored_reply(worker, turn_id)
    if stored and stored["reply"] is not None:
        await _commit(worker, turn_id, stored)


async def _follow(worker: Worker, turn_id: str, live: Json) -> bool:
    """Publishes deltas until the attempt ends, and says whether it left a reply to commit."""
    conversation_id = live["conversation_id"]
    raw_key = keys.raw_log(conversation_id, live["claim"])
    deltas = worker.bus.log(keys.delta_log(conversation_id, live["stream"]), keys.events_channel(conversation_id))
    fields = {
        "conversation_id": conversation_id,
        "turn_id": turn_id,
        "attempt": live["attempt"],
        "stream": live["stream"],
    }
    parser = TagParser()
    ending = None
    try:
        with worker.bus.inbox(raw_key) as inbox:
            reader = RawReader(worker.bus, raw_key, inbox)
            while not ending and not worker.out_of_time:
                entries = await reader.read(_SILENCE_S)
                if entries is None:
                    ending = await _ending_in_store(worker, turn_id, live["claim"])
                for kind, text in entries or ():
                    if kind != "void":
                        _publish(deltas, fields, parser.feed(text) if kind == "text" else parser.close())
                    ending = None if kind == "text" else kind
    finally:
        deltas.close()
    if ending not in (None, "stored"):
        worker.bus.delete(raw_key)
        if deltas.entries:
            worker.bus.delete(deltas.key)
    return ending == "stored"


def _publish(log: Log, fields: Json, deltas: Iterable[Delta]) -> None:
    for field, text in deltas:
        kind = {"type": "message.delta"} if field == "message" else {"type": "draft.delta", "field": field}
        log.append(orjson.dumps({**kind, **fields, "index": len(log.entries) + 1, "text": text}))
        crash_point("after delta")


async def _ending_in_store(worker: Worker, turn_id: str, claim: int) -> str | None:
    """The raw log may never end: its writer may be dead, or Redis may have lost it."""
    stored = await _stored_reply(worker, turn_id)
    if not stored or stored["claim"] != claim:
        return "void"
    return None if stored["reply"] is None else "stored"


async def _stored_reply(worker: Worker, turn_id: str) -> Json | None:
    tool_calls = worker.settings.limits.tool_calls_per_message
    return await worker.insist(lambda: attempts.stored_reply(worker.db, turn_id, tool_calls))


async def _commit(worker: Worker, turn_id: str, stored: Json) -> None:
    conversation_id, claim = stored["conversation_id"], stored["claim"]
    logs.bind(tenant=stored["tenant"], conversation=conversation_id, turn=turn_id, attempt=stored["attempt"])
    try:
        with tracing.span("commit_reply", stored["trace"]):
            ended = await _judge(worker, turn_id, stored)
    except WorkFailed:
        raise
    except Exception as error:  # Otherwise upkeep would ring for this reply for ever, and its turn never end.
        logger.exception("The reply could not be judged or stored")
        broke = Setback("fail", "internal_error", f"An unexpected {type(error).__name__}. See the parser worker's log.")
        ended = await worker.insist(lambda: attempts.reject(worker.db, turn_id, claim, broke, None))
    worker.bus.delete(keys.raw_log(conversation_id, claim))
    worker.bus.delete(keys.delta_log(conversation_id, stored["stream"]))
    if ended and ended["error"]:
        raise WorkFailed(ended["error"]["code"])


async def _judge(worker: Worker, turn_id: str, stored: Json) -> Json | None:
    """Completes the turn, or sets it back and answers as `attempts.reject` does."""
    claim, reply = stored["claim"], stored["reply"]
    tools = {spec["name"]: ToolSpec(**spec) for spec in stored["tools"] or ()}
    verdict = judge(reply, stored["finish"], list(tools.values()), stored["has_draft"])
    if isinstance(verdict, Accepted):
        tool = tools[verdict.tool] if verdict.tool else None
        if await worker.insist(lambda: attempts.complete(worker.db, turn_id, claim, verdict, tool)):
            logger.info("Turn completed: %s", verdict.outcome)
        return None
    setback = after_rejection(verdict, reply, stored["repaired"])
    logger.warning("Setback %s; remedy: %s", setback.code, setback.remedy)
    tracing.note({"error.type": setback.code})
    shown = join_partial(TagParser().feed(reply))
    return await worker.insist(lambda: attempts.reject(worker.db, turn_id, claim, setback, shown))


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[Handler]:
    yield partial(parse, worker)
