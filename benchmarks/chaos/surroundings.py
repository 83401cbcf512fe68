"""The tasks, the models and the tools. The chat model and the tools are unreliable, and write down what they do."""

import asyncio
import json
import random
import re
import socket
import time
from contextlib import asynccontextmanager
from itertools import count

from aiohttp import web

from benchmarks.chaos.ledger import Delivery
from errandry.testing import Refusal, Reply
from tests.support import assistants

TASK, INFORMED_TASK, ASSISTANT = "errand", "informed_errand", "desk"
SUBJECTS = assistants.TASKS
"""The assistant's tasks, with their examples."""
COLLECTION = "house"
TOOLS = {"pay": {}, "sync": {"idempotent": True}, "hurry": {"approval_ttl_s": 1}, "book": {"background": True}}

_MESSAGE = re.compile(r"(m[\d.]+) wants (\w+)")
_ENCLOSED = r"the contents of m[\d.]+\d"
_READ = re.compile(rf"m[\d.]+(?= wants)|receipt \d+|{_ENCLOSED}")
_INSTRUCTION = re.compile(r"write a note as (\w+)")


class Script:
    """Every word of a reply holds its call's number, so text from two attempts can never pass for one reply."""

    def __init__(self, ledger, seed):
        self._ledger, self._seed = ledger, seed
        self._calls = count(1)

    def __call__(self, call):
        if (kind := assistants.kind_of(call)) != "reply":
            return self._choice(kind, call.last_user)
        prompt = [one["content"] or "" for one in call.messages]
        last = max(place for place, text in enumerate(prompt) if _MESSAGE.search(text))
        mark, wanted = _MESSAGE.findall(prompt[last])[-1]
        earlier = self._ledger.replies[mark]
        dice, number = random.Random(f"{self._seed} {mark} {len(earlier)}"), next(self._calls)
        self._ledger.readings[str(number)] = _READ.findall("\n".join(prompt))
        self._ledger.prompted_as[str(number)] = _INSTRUCTION.search(call.text)[1]
        if wanted in TOOLS and any(one["role"] == "tool" for one in call.messages[last:]):
            wanted = "draft"
        words = " ".join(f"{number}é{place}" for place in range(dice.randint(8, 40)))
        fields = {"message": "", "title": "", "text": ""}
        if wanted == "draft":
            fields |= {"title": f"{number} for {mark}", "text": words}
            text = f"<execution><title>{fields['title']}</title><draft>{words}</draft></execution>"
        elif wanted == "question":
            fields["message"] = words
            text = f"<ask_user_primary_info>{words}</ask_user_primary_info>"
        else:
            fields["message"] = words
            tool = wanted if dice.random() > 0.03 else "misspelt"
            text = (
                f"<tool_to_use>{tool}</tool_to_use><tool_arguments>{json.dumps({'call': number})}</tool_arguments>"
                f"<tool_usage>{words}</tool_usage>"
            )
        earlier.append(fields)
        if (luck := dice.random()) < 0.02:
            return Refusal.busy(0.2)
        if luck < 0.05:
            return Reply(text[: dice.randrange(len(text))], token_s=0.02, cut=True)
        return Reply(text, first_token_s=dice.uniform(0, 0.1), token_s=0.02)

    def _choice(self, kind, asked):
        """Answers an assistant's short calls rightly."""
        self._ledger.counts["model calls for a choice of task"] += 1
        subject = self._ledger.subjects[_MESSAGE.findall(asked)[-1][0]]
        stays = f"Job: {assistants.document(subject)['definition_for_system']}" in asked
        answers = {"subject": {"subject": "same" if stays else "new"}, "answer": {"reply": "other"}}
        return json.dumps(answers[kind]) if kind in answers else assistants.picks(subject)


@asynccontextmanager
async def serving(ledger, seed):
    """Gives the base URL of the tools, the embeddings and the transcriptions.

    A tool sends a 500 after the work was done, and a 400 instead of doing it.
    """
    dice = random.Random(f"{seed} tools")

    async def run(request):
        arguments = await request.json()
        status, receipt = dice.choices([200, 500, 400], [92, 5, 3])[0], f"receipt {len(ledger.deliveries)}"
        tool, key = request.match_info["tool"], request.headers["Idempotency-Key"]
        ledger.deliveries.append(Delivery(tool, key, arguments, time.time(), status, receipt))
        await asyncio.sleep(dice.uniform(0, 1))
        return web.Response(status=status, text=receipt)

    app = web.Application()
    app.router.add_post("/embeddings", _embed)
    app.router.add_post("/audio/transcriptions", _transcribe)
    app.router.add_post("/{tool}", run)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener).start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        await runner.cleanup()


async def _embed(request):
    vectors = map(assistants.embedding, (await request.json())["input"])
    return web.json_response({"data": [{"index": index, "embedding": one} for index, one in enumerate(vectors)]})


async def _transcribe(request):
    """A voice note has its words written behind its sound."""
    with (await request.post())["file"].file as audio:
        words = re.search(_ENCLOSED, audio.read().decode("latin-1"))[0]
    await asyncio.sleep(0.3)
    return web.json_response({"text": words})


def write_tasks(folder, tools_url):
    (folder / "tools").mkdir(parents=True)
    for name, fields in TOOLS.items():
        tool = {"name": name, "description": "Does one thing", "kind": "http", "url": f"{tools_url}/{name}"}
        (folder / "tools" / f"{name}.json").write_text(json.dumps(tool | {"parameters": {"type": "object"}} | fields))
    plain = {"tools": [{"tool_name": name, "usage_description": "When asked to"} for name in TOOLS]}
    informed = plain | {"knowledge": [COLLECTION]}
    tasks = {TASK: plain, INFORMED_TASK: informed, ASSISTANT: {"tasks": list(SUBJECTS)}}
    tasks |= {name: informed | {"examples": examples} for name, examples in SUBJECTS.items()}
    for name, fields in tasks.items():
        task = assistants.document(name, final_instruction=f"Run it, then write a note as {name}", **fields)
        (folder / f"{name}.json").write_text(json.dumps(task))
    return folder
