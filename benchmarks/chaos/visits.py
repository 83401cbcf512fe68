"""One conversation, whose user sometimes sends early, cancels, interrupts or makes conflicting decisions."""

import asyncio
import random
import time

from benchmarks.chaos.gateways import Reader
from benchmarks.chaos.ledger import Decision, Message
from benchmarks.chaos.surroundings import TASK

ROUNDS = 8

_REQUESTS = {"question": 35, "draft": 35, "pay": 20, "sync": 7, "hurry": 3}


class Visit:
    def __init__(self, gateways, seed, number):
        self._gateways, self._ledger = gateways, gateways.ledger
        self._name, self._dice = f"{seed}.{number}", random.Random(f"{seed} visit {number}")
        self._sent = 0

    async def run(self, enough, rest_s):
        _, created = await self._gateways.post("/v1/conversations", {"task": TASK}, {201})
        self._id = created["id"]
        self._readers = [
            Reader(self._gateways, self._id, random.Random(self._dice.random()), drop_rate) for drop_rate in (0, 0.04)
        ]
        moves = {self._ask: 64, self._hurry: 12, self._double: 8, self._cancel: 8, self._interrupt: 8}
        async with asyncio.TaskGroup() as tasks:
            following = [tasks.create_task(reader.follow()) for reader in self._readers]
            for _ in range(ROUNDS):
                if enough.is_set():
                    break
                turn_ids = await self._choose(moves)()
                while turn_ids:
                    await self._ends(turn_ids)
                    turn_ids = await self._answer_proposal(turn_ids)
                await asyncio.sleep(self._dice.uniform(0, 2 * rest_s))
            for task in following:
                task.cancel()

    # Each move gives the turns that it caused.

    async def _ask(self):
        return [await self._send()]

    async def _hurry(self):
        return [await self._send() for _ in range(3)]

    async def _double(self):
        return await asyncio.gather(self._send(), self._send())

    async def _cancel(self):
        turn_id = await self._send(may_be_cancelled=True)
        await self._pause(0.6)
        await self._gateways.post(f"/v1/turns/{turn_id}/cancel", None, {200})
        return [turn_id]

    async def _interrupt(self):
        first = await self._send(may_be_cancelled=True)
        await self._pause(0.6)
        return [first, await self._send(if_busy="interrupt")]

    async def _answer_proposal(self, turn_ids):
        events = self._readers[0].events
        shown = [one for one in events if one["type"] == "approval.requested" and one["turn_id"] in turn_ids]
        if not shown:
            return []
        proposal, edit = shown[-1], shown[-1]["arguments"] | {"edited": True}
        if proposal["tool"] == "hurry":
            await self._pause(2)
        approve, deny, approve_edit, talk_on = (True, None), (False, None), (True, edit), None
        reactions = self._dice.choices(
            [[approve], [approve_edit], [deny], [approve, approve, approve_edit, deny], [approve, talk_on], []],
            [40, 10, 10, 25, 10, 5],
        )[0]
        self._ledger.counts["races over an approval"] += len(reactions) > 1
        self._dice.shuffle(reactions)
        caused = await asyncio.gather(*(self._decide(proposal, *one) if one else self._send() for one in reactions))
        return [turn_id for turn_id in caused if turn_id]

    async def _send(self, if_busy="queue", may_be_cancelled=False):
        self._sent += 1
        message = Message(self._id, f"m{self._name}.{self._sent}", time.monotonic(), may_be_cancelled=may_be_cancelled)
        self._ledger.messages.append(message)
        body = {"text": f"{message.mark} wants {self._choose(_REQUESTS)}", "if_busy": if_busy}

        async def post():
            _, answer = await self._gateways.post(f"/v1/conversations/{self._id}/messages", body, {202}, message.mark)
            message.answers.append(answer)
            message.accepted_at = min(message.accepted_at, time.monotonic())

        await asyncio.gather(*(post() for _ in range(self._choose({1: 9, 2: 1}))))
        self._ledger.counts["messages accepted"] += 1
        return message.answers[0]["turn_id"]

    async def _decide(self, proposal, approve, edit):
        approval_id, arguments = proposal["approval_id"], edit or proposal["arguments"]
        decision = Decision(approval_id, approve, proposal["tool"], arguments, time.monotonic())
        self._ledger.decisions.append(decision)
        body = {"decision": "approve" if approve else "deny", "arguments": edit}
        decision.status, answer = await self._gateways.post(f"/v1/approvals/{approval_id}/decision", body, {200, 409})
        return answer.get("next_turn_id")

    async def _ends(self, turn_ids):
        for reader in self._readers:
            for turn_id in turn_ids:
                await reader.end_of(turn_id)

    async def _pause(self, longest_s):
        await asyncio.sleep(self._dice.uniform(0, longest_s))

    def _choose(self, weights):
        return self._dice.choices(list(weights), list(weights.values()))[0]
