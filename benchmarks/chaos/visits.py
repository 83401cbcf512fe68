"""One conversation: its impatient user, the backend with its news, and a colleague who takes over now and then."""

import asyncio
import random
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from benchmarks.chaos import schedules
from benchmarks.chaos.gateways import Reader
from benchmarks.chaos.ledger import Decision, Message, Stop
from benchmarks.chaos.surroundings import TASK
from benchmarks.chaos.writers import TEXTS, Writer, pick

ROUNDS = 8
DEBOUNCE_S = 0.5

_REQUESTS = TEXTS | {"pay": 20, "sync": 7, "hurry": 3, "book": 8}


class Visit:
    def __init__(self, gateways, seed, number, task):
        self._gateways, self._ledger = gateways, gateways.ledger
        self._dice, self._paused = random.Random(f"{seed} visit {number}"), False
        self._writer = Writer(gateways, f"{seed}.{number}", self._dice, task)

    async def run(self, enough, rest_s):
        _, created = await self._gateways.send("/v1/conversations", {"task": self._writer.task}, {201})
        self._id = created["id"]
        self._readers = [
            Reader(self._gateways, self._id, random.Random(self._dice.random()), drop_rate) for drop_rate in (0, 0.04)
        ]
        moves = {self._ask: 48, self._hurry: 10, self._double: 6, self._cancel: 6, self._interrupt: 6}
        moves |= {self._burst: 8, self._news: 8, self._takeover: 4, self._follow_up: 6}
        moves |= {self._look_up: 0 if self._writer.task == TASK else 8}
        async with asyncio.TaskGroup() as tasks:
            following = [tasks.create_task(reader.follow()) for reader in self._readers]
            for _ in range(ROUNDS):
                if enough.is_set():
                    break
                self._writer.move_on()
                turn_ids = await pick(self._dice, moves)()
                while turn_ids:
                    await self._ends(turn_ids)
                    turn_ids = await self._answer_proposals(turn_ids)
                await asyncio.sleep(self._dice.uniform(0, 2 * rest_s))
            for task in following:
                task.cancel()

    # Each move gives the turns that it caused.

    async def _ask(self):
        return [await self._send()]

    async def _look_up(self):
        return [await self._send(looks_up=True)]

    async def _hurry(self):
        return [await self._send() for _ in range(3)]

    async def _double(self):
        return await asyncio.gather(self._send(), self._send())

    async def _cancel(self):
        turn_id = await self._send()
        await self._rest(0.6)
        with self._stopping(turn_id):
            await self._gateways.send(f"/v1/turns/{turn_id}/cancel", None, {200})
        return [turn_id]

    async def _interrupt(self):
        first = await self._send()
        await self._rest(0.6)
        with self._stopping():
            return [first, await self._send(if_busy="interrupt")]

    async def _burst(self):
        caused = []
        for _ in range(3):
            caused.append(await self._send(debounce_s=DEBOUNCE_S))
            await self._rest(1.2 * DEBOUNCE_S)
        return caused

    async def _news(self):
        aside = self._dice.choice([{"role": "agent"}, {"role": "event", "reply": False}, {"reply": False}])
        return _turn_ids(await asyncio.gather(self._send("event"), self._send(**aside)))

    async def _takeover(self):
        turn_id = await self._send()
        await self._rest(0.6)
        await self._while_paused(self._send("agent"), self._send())
        return [turn_id]

    async def _follow_up(self):
        """A schedule's time comes while nothing happens, as the user writes, or during a pause."""
        at = datetime.now(UTC) + timedelta(seconds=self._dice.uniform(0.5, 1.5))
        fields = {"at": at.isoformat(), "cancel_on_reply": self._dice.random() < 0.7}
        text = self._writer.text(self._writer.new_mark(), "question")
        schedule = await schedules.create(self._gateways, self._id, text, **fields)
        caused, meanwhile = [], self._dice.choice(["nothing", "reply", "reply", "pause"])
        if meanwhile == "reply":
            await self._rest(2.5)
            caused.append(await self._send())
        elif meanwhile == "pause":
            await self._while_paused(self._rest(3))
        if schedule.id:
            caused.append((await self._readers[0].end_of(schedule.id))["turn_id"])
        return _turn_ids(caused)

    async def _answer_proposals(self, turn_ids):
        events = self._readers[0].events
        shown = [one for one in events if one["type"] == "approval.requested" and one["turn_id"] in turn_ids]
        return _turn_ids(
            [turn_id for one in shown if one["background"] or one is shown[-1] for turn_id in await self._answer(one)]
        )

    async def _answer(self, proposal):
        if proposal["tool"] == "hurry":
            await self._rest(2)
        caused, setting = [], pick(self._dice, {"plain": 70, "news": 20, "pause": 10})
        if setting == "pause":
            return await self._while_paused(self._decide(proposal, True, None), self._send("agent"), self._rest(1.5))
        if setting == "news":  # The conversation goes on past the call, or is about to.
            caused.append(await self._send("user" if proposal["background"] else "event"))
            await self._rest(0.6)
        edit = proposal["arguments"] | {"edited": True}
        approve, deny, approve_edit, talk_on = (True, None), (False, None), (True, edit), None
        reactions = self._dice.choices(
            [[approve], [approve_edit], [deny], [approve, approve, approve_edit, deny], [approve, talk_on], []],
            [40, 10, 10, 25, 10, 5],
        )[0]
        self._ledger.counts["races over an approval"] += len(reactions) > 1
        self._dice.shuffle(reactions)
        steps = [self._decide(proposal, *one) if one else self._send() for one in reactions]
        return caused + await asyncio.gather(*steps)

    async def _while_paused(self, *steps):
        path = f"/v1/conversations/{self._id}"
        with self._stopping(pause=True):
            await self._gateways.send(path, {"paused": True}, {200}, method="PATCH")
        self._paused = True
        caused = await asyncio.gather(*steps)
        self._paused = False
        await self._gateways.send(path, {"paused": False}, {200}, method="PATCH")
        self._ledger.counts["takeovers"] += 1
        return caused

    @contextmanager
    def _stopping(self, turn_id=None, pause=False):
        self._ledger.stops.append(stop := Stop(self._id, turn_id, pause, time.time()))
        yield
        stop.answered_at = time.time()

    async def _send(self, role="user", looks_up=False, **fields):
        gets_turn = not self._paused and fields.get("reply", role != "agent")
        mark = self._writer.new_mark()
        # Only a user's turn is sure to be offered tools.
        wanted = pick(self._dice, _REQUESTS if gets_turn and role == "user" else TEXTS)
        body = {"role": role, **fields}
        if looks_up:
            wanted += f" on {await self._writer.document(mark)}"
        elif gets_turn and role == "user":
            body["attachments"] = await self._writer.attachments(mark)
        body["text"] = self._writer.text(mark, wanted)
        message = Message(self._id, mark, time.time(), role, gets_turn, fields.get("debounce_s", 0))
        self._ledger.messages.append(message)

        async def post():
            _, answer = await self._gateways.send(f"/v1/conversations/{self._id}/messages", body, {202}, message.mark)
            message.answers.append(answer)
            message.accepted_at = min(message.accepted_at, time.time())

        await asyncio.gather(*(post() for _ in range(pick(self._dice, {1: 9, 2: 1}))))
        return message.answers[0]["turn_id"]

    async def _decide(self, proposal, approve, edit):
        approval_id, arguments = proposal["approval_id"], edit or proposal["arguments"]
        decision = Decision(approval_id, approve, proposal["tool"], arguments, time.time())
        self._ledger.decisions.append(decision)
        body = {"decision": "approve" if approve else "deny", "arguments": edit}
        decision.status, answer = await self._gateways.send(f"/v1/approvals/{approval_id}/decision", body, {200, 409})
        return answer.get("next_turn_id")

    async def _ends(self, turn_ids):
        for reader in self._readers:
            for turn_id in turn_ids:
                await reader.end_of(turn_id)

    async def _rest(self, longest_s):
        await asyncio.sleep(self._dice.uniform(0, longest_s))


def _turn_ids(answers):
    return [turn_id for turn_id in answers if turn_id]
