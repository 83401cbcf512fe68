"""Users of OpenAI's protocol and of MCP, through those protocols' own SDKs."""

import asyncio
import logging
import random
import re
import time
import uuid

import httpx2
import openai
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from benchmarks.chaos.gateways import REQUEST_S
from benchmarks.chaos.ledger import CHAT, MCP, Decision, Request
from benchmarks.chaos.writers import TEXTS, Writer, pick

ROUNDS = 6

_REQUESTS = TEXTS | {"pay": 12, "sync": 4, "book": 6}
_PASSING = ("database_unavailable", "stream_closed", "reply_interrupted")
"""The codes after which a client asks again."""
_MODELS_FAULTS = ("attempts_exhausted", "unknown_tool")
"""The codes of a turn that has failed through bad luck. They end a visit."""
_PROPOSED = re.compile(r'(\w+)\n"call": (\d+)')
_MCP_CALL_S = 15
"""An SDK waits for ever for the rest of a stream, and a gateway for an answer that went to a dead one."""


class _Balancer(httpx2.AsyncHTTPTransport):
    """Sends each request to any gateway. With the probability `loss_rate`, the answer is lost on its way back."""

    def __init__(self, gateways, dice, loss_rate):
        super().__init__(verify=False)  # There is no TLS, and loading the certificates would take 20 ms each time.
        self._gateways, self._dice, self._loss_rate = gateways, dice, loss_rate

    async def handle_async_request(self, request):
        request.url = httpx2.URL(self._gateways.any_url() + request.url.path)
        response = await super().handle_async_request(request)
        if response.status_code >= 400 and response.status_code not in (502, 503) and request.method == "POST":
            self._gateways.ledger.surprises.append(f"POST {request.url.path}: {await response.aread()}")
        if self._dice.random() < self._loss_rate:
            await response.aclose()
            raise httpx2.ReadError("The answer was lost.")
        return response


class _AdapterVisit:
    def __init__(self, gateways, seed, number, task):
        self._gateways, self._ledger = gateways, gateways.ledger
        self._user, self._dice = f"user {seed}.{number}", random.Random(f"{seed} visit {number}")
        self._writer = Writer(gateways, f"{seed}.{number}", self._dice, task)
        self._id = None

    async def run(self, enough, rest_s):
        for _ in range(ROUNDS):
            if enough.is_set():
                break
            self._writer.move_on()
            self._ledger.requests.append(request := Request(self.protocol, self._user, self._writer.new_mark()))
            request.error = await self._ask(request, self._writer.text(request.mark, pick(self._dice, _REQUESTS)))
            request.is_over = True
            if request.error:
                if request.error not in _MODELS_FAULTS:
                    self._ledger.surprises.append(f"{request.mark} over {self.protocol} got {request.error}")
                break
            self._ledger.turns_seen.add(request.mark)
            await asyncio.sleep(self._dice.uniform(0, 2 * rest_s))
        await self._turns_end()

    async def _turns_end(self):
        while self._id:
            turns = await self._gateways.get(f"/v1/turns?conversation_id={self._id}")
            if all(turn["ended_at"] for turn in turns["items"]):
                return
            await asyncio.sleep(0.5)

    async def _again(self):
        self._ledger.counts[f"requests sent again over {self.protocol}"] += 1
        await asyncio.sleep(0.25)


class ChatVisit(_AdapterVisit):
    """A chat app, which sends the whole history. Its backend decides the calls."""

    protocol = CHAT

    async def run(self, enough, rest_s):
        self._history, transport = [], _Balancer(self._gateways, random.Random(self._dice.random()), 0.05)
        http = httpx2.AsyncClient(transport=transport, trust_env=False, event_hooks={"request": [self._count]})
        address = {"base_url": f"{self._gateways.any_url()}/v1", "api_key": self._gateways.key}
        async with openai.AsyncOpenAI(**address, http_client=http, timeout=REQUEST_S, max_retries=100) as self._client:
            await super().run(enough, rest_s)

    async def _count(self, request):
        self._ledger.counts[f"requests sent again over {CHAT}"] += request.headers["X-Stainless-Retry-Count"] != "0"

    async def _ask(self, request, text):
        files = [{"type": "file", "file": _file_part(one)} for one in await self._writer.attachments(request.mark)]
        self._history.append({"role": "user", "content": [{"type": "text", "text": text}, *files] if files else text})
        # The SDK does not resume a stream. The app asks again, and only a key tells that from a regeneration.
        streams, has_key = self._dice.choice([(True, True), (False, True), (False, False)])
        while True:
            try:
                request.shown, ids = await self._complete(streams, {"Idempotency-Key": request.mark} if has_key else {})
                break
            except (openai.APIConnectionError, httpx2.TransportError):
                pass
            except openai.APIError as error:
                if error.code not in _PASSING:
                    return error.code
            except Exception as error:
                return repr(error)
            await self._again()
        self._history.append({"role": "assistant", "content": request.shown})
        self._id = ids["conversation_id"]
        if ids["approval_id"]:
            await self._decide(await self._gateways.get(f"/v1/approvals/{ids['approval_id']}"))
        return None

    async def _complete(self, streams, headers):
        answer = await self._client.chat.completions.create(
            model=self._writer.task, messages=self._history, user=self._user, stream=streams, extra_headers=headers
        )
        if not streams:
            return answer.choices[0].message.content, answer.errandry
        async with answer:
            chunks = [chunk async for chunk in answer]
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks), chunks[-1].errandry

    async def _decide(self, approval):
        approve = self._dice.random() < 0.8
        decision = Decision(approval["id"], approve, approval["tool"], approval["arguments"], time.time())
        self._ledger.decisions.append(decision)
        body, path = {"decision": "approve" if approve else "deny"}, f"/v1/approvals/{approval['id']}/decision"
        decision.status, _ = await self._gateways.send(path, body, {200})
        # After a call in the foreground, the next message may come while the tool still runs.
        if approval["background"] or self._dice.random() < 0.5:
            await self._turns_end()


class McpVisit(_AdapterVisit):
    """An agent, in either era of the protocol, whose user answers the consent dialog.

    The SDK retries nothing. After a break, the agent connects anew, and sends the same arguments as the docs say.
    """

    protocol = MCP

    async def run(self, enough, rest_s):
        logging.getLogger("mcp").setLevel(logging.CRITICAL)  # It logs every broken connection, with its traceback.
        self._mode, self._handle = self._dice.choice(["auto", "legacy"]), {}
        await super().run(enough, rest_s)

    async def _ask(self, request, text):
        result = await self._result({"message": text} | self._handle)
        while "handle" in result:
            self._id, self._handle = result["conversation_id"], {"handle": result["handle"]}
            if result["status"] not in ("working", "waiting"):
                break
            await asyncio.sleep(0.5)
            result = await self._result(self._handle)
        draft = result.get("draft", {})
        request.shown = "\n\n".join([result.get("message", ""), draft.get("text", "")])
        return result.get("error", {}).get("code")

    async def _result(self, arguments):
        headers = {"Authorization": f"Bearer {self._gateways.key}", "X-User-Id": self._user}
        if "handle" not in arguments:
            headers["Idempotency-Key"] = uuid.uuid4().hex
        while True:
            try:
                result = await self._call(arguments, headers)
                # Now and then the agent loses a result.
                if result.get("error", {}).get("code") not in _PASSING and self._dice.random() > 0.05:
                    return result
            except* (httpx2.TransportError, MCPError, TimeoutError):
                pass
            except* Exception as errors:
                self._ledger.surprises.append(f"The MCP client of {self._user} raised {errors!r}")
            await self._again()

    async def _call(self, arguments, headers):
        transport = _Balancer(self._gateways, self._dice, 0)
        async with (
            asyncio.timeout(_MCP_CALL_S),
            httpx2.AsyncClient(headers=headers, transport=transport, timeout=REQUEST_S, trust_env=False) as http,
            Client(
                streamable_http_client(f"{self._gateways.any_url()}/mcp", http_client=http),
                mode=self._mode,
                elicitation_callback=self._consent,
            ) as client,
        ):
            return (await client.call_tool(self._writer.task, arguments)).structured_content

    async def _consent(self, context, question):
        """The same call gets the same answer, however often it is shown. The dialog has no approval's id."""
        tool, call = _PROPOSED.search(question.message).groups()
        approve = random.Random(f"{self._user} {call}").random() < 0.8
        self._ledger.decisions.append(Decision(None, approve, tool, {"call": int(call)}, time.time()))
        return types.ElicitResult(action="accept", content={"approve": approve})


def _file_part(attachment):
    if "file_id" in attachment:
        return attachment
    return {"filename": attachment["name"], "file_data": f"data:{attachment['media_type']};base64,{attachment['data']}"}
