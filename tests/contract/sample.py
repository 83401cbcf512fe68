"""Makes a database with every kind of row, through the real system, and stops it in the middle of all kinds of work."""

import json
import threading
from datetime import date, timedelta
from itertools import count

import openai
import pytest

from errandry.testing import Gate, Refusal, Reply, ScriptedModel
from tests.contract import dumps, rolling
from tests.contract.kinds import missing_kinds
from tests.contract.operator_files import deployment
from tests.support import documents
from tests.support.api import Api
from tests.support.attachments import inline, put_document, upload
from tests.support.chats import Chat
from tests.support.recorder import Answer, Recorder
from tests.support.scripts import draft, facts, proposal, question
from tests.support.stack import Stack
from tests.support.waiting import wait_until

USER = {"id": "u-1", "name": "Zoé", "company_knowledge": "We sell tea", "timezone": "Europe/Paris", "language": "fr"}
PAGE = Answer("<title>Teas</title><p>Green and black.</p>", headers={"Content-Type": "text/html"})

# The sample is opened years later. What was still valid must be so then, and what was waiting must be due.
_TIMELESS = """
    UPDATE approvals SET expires_at = '2200-01-01Z' WHERE status = 'pending';
    UPDATE files SET expires_at = '2200-01-01Z' WHERE expires_at IS NOT NULL;
    UPDATE tokens SET expires_at = '2200-01-01Z';
    UPDATE idempotency_keys SET expires_at = '2200-01-01Z';
    UPDATE deliveries SET queued_at = '2200-01-01Z', due_at = now();
    UPDATE jobs SET due_at = CASE role WHEN 'caller' THEN '2200-01-01Z' ELSE now() END;
    UPDATE schedules SET next_at = '2200-01-01Z', due_at = '2200-01-01Z', planned_at = '2000-01-01Z'
    WHERE ended_at IS NULL;
    UPDATE schedules SET ended_at = '2200-01-01Z' WHERE ended_at IS NOT NULL;
    UPDATE case_runs SET ended_at = '2200-01-01Z' WHERE ended_at IS NOT NULL;
    UPDATE workers SET alive_until = now(), id = split_part(id, '@', 1) || '@host';
"""


def make(revision, folder):
    with (
        ScriptedModel() as model,
        Recorder() as receiver,
        Stack(folder, model, **deployment(folder, model, receiver)) as stack,
    ):
        sample = Sample(stack, receiver)
        record = sample.finished_work() | {"held": sample.held_threads(), "unfinished": sample.unfinished_work()}
        record["side_jobs"] = sample.side_jobs()
        stack.sql(_TIMELESS)
        assert not (missing := list(missing_kinds(stack))), f"The sample lacks {missing}"
        record |= {"answers": list(sample.answers()), "routines": dumps.routines(stack.database_url)}
        record["called"] = rolling.called_routines()
        dumps.save(revision, dumps.dump(stack.database_url), record, receiver.url)


class Sample:
    def __init__(self, stack, receiver):
        self.stack, self.receiver, self._numbers = stack, receiver, count(1)
        self.keys = {name: self._key(name) for name in ("admin", "use", "tasks")}
        stack.cli("tenants", "set", "acme", "--messages-per-minute=999", "--concurrent-turns=99", "--queued-turns=99")
        stack.cli("tenants", "set", "acme", "--tokens-per-day=9999999").check_returncode()
        self.api = Api(stack.url, self.keys["admin"])

    def finished_work(self):
        api, stack = self.api, self.stack
        stack.cli("keys", "revoke", str(stack.sql("SELECT id FROM api_keys WHERE name = 'tasks'")[0]["id"]))
        note = api.get("/v1/tasks/note")["document"]
        api.post("/v1/tasks", note | {"name_for_system": "own"})
        old_version = api.conversation("own")
        api.http.put("/v1/tasks/own", json=note | {"name_for_system": "own", "greeting": "Hi"}).raise_for_status()
        self.say(old_version, "Hello.")
        self.say(stack.conversation("note"), "Hello.", api=stack)
        self._webhooks()
        written = self._drafts()
        self._typed(note)
        self._decisions()
        self._chat_app()
        self._inbox()
        self._failures()
        self._front_end()
        self._audit()
        self._thread()
        self._schedules(note)
        self._summaries(note)
        self._assistant()
        self._files(note)
        self._cases()
        self._workbench(note)

        repeat = {"path": "/v1/messages", "json": {"external_id": "once", "task": "note", "text": self.on("Once.")}}
        first = api.http.post(repeat["path"], json=repeat["json"], headers={"Idempotency-Key": "once"}).json()
        api.wait_turn(first["turn_id"])
        path = f"/v1/conversations/{written}"
        tokens = [api.post(f"{path}/tokens", {"access": access})["token"] for access in ("read", "use")]
        return {"keys": self.keys, "tokens": {path: tokens}, "repeat": repeat | {"answer": first}}

    def held_threads(self):
        """Conversations that wait for staff: one for a decision in the background, and one to be handed back."""
        api = self.api
        note = api.get("/v1/tasks/note")["document"]
        api.post("/v1/tasks", note | {"name_for_system": "patient", "tools": [{"tool_name": "by_staff"}]})
        background, paused = api.conversation("patient"), api.conversation("note")
        approval = self.say(background, proposal("by_staff"), "I have asked.")["approval"]["id"]
        self.say(background, "Still waiting.")
        api.http.patch(f"/v1/conversations/{paused}", json={"paused": True}).raise_for_status()
        api.send(paused, "Is anybody there?")
        return {"background": approval, "paused": paused}

    def unfinished_work(self):
        """Conversations that stopped partway, each under the name of the point at which it stopped."""
        api, stack, stops = self.api, self.stack, {}

        def stop(name, task="note"):
            stops[name] = api.conversation(task, external_id=name)
            return stops[name]

        self.say(stop("tree", "survey"), text="Begin")
        stack.model.on("The bill was 120 euros", '{"total": "120 euros"}')
        assert self.say(stop("guided", "guided"), text="The bill was 120 euros")["outcome"] == "question"
        self.propose(stop("pending", "errand"), "send")
        self.running(api.decide(self.propose(stop("caller", "errand"), "by_caller")))
        self.running(api.decide(self.propose(stop("trusted", "errand"), "by_caller"), remember=True))
        approved = self.propose(stop("approved", "errand"), "send")
        for tool in ("send", "send_again"):
            self.receiver.on(f"/{tool}", Answer(gate=threading.Event()))
            self.running(api.decide(self.propose(stop(tool, "errand"), tool)))
        with api.events(stop("waiting")) as events:
            api.send(stops["waiting"], self.on(Refusal.busy(retry_after=3000)))
            events.until("turn.waiting")
        api.send(stop("streaming", "capped"), self.on(Reply("<execution><draft>Half", gate := Gate())))
        api.send(stops["streaming"], "And another")
        gate.wait()
        self._long_walk(stop)
        api.send(stop("burst"), "More is to come", debounce_s=600)
        stack.model.on_audio(voice := documents.wav(0.2), Reply(gate := Gate()))
        api.send(stop("voice"), attachments=[inline("late.wav", voice)])
        gate.wait()

        stack["upkeep"].kill()
        stack["parser"].kill()
        turn_id = api.send(stop("unparsed"), self.on(draft("Stored", "Written before the stop.")))["turn_id"]
        wait_until(lambda: api.get(f"/v1/turns/{turn_id}/attempts")["items"])
        stack["tools"].kill()
        stack["llm"].kill()
        api.decide(approved)
        stack["files"].kill()
        api.send(stop("attached"), attachments=[inline("late.txt", "Nobody has read this")])
        api.send(stop("rung"), "Nobody has taken this")
        return stops

    def side_jobs(self):
        """Work that is no turn, and that no worker is left to take."""
        api, document = self.api, "/v1/knowledge/teas/documents/late.txt"
        api.http.put(document, content=b"Rooibos steeps for five minutes.").raise_for_status()
        history = [{"role": "user", "text": "and so forth " * 900}] * 2
        return {
            "document": document,
            "summary": api.post("/v1/conversations/import", {"task": "lasting", "messages": history})["id"],
            "case_run": api.post("/v1/tasks/note/case-runs", {})["id"],
        }

    def _long_walk(self, stop):
        """Its state is large enough to be checkpointed in blocks."""
        nodes = {
            "init": {"type": "set", "value": "message"},
            "reply": {"type": "prompt", "prompt": self.on(Reply("Half", gate := Gate()))},
            "note": {"type": "draft", "text": "Written after the upgrade."},
        }
        tree = {"nodes": nodes, "edges": [{"from": "init", "to": "reply"}, {"from": "reply", "to": "note"}]}
        self.api.post("/v1/tasks", {"name_for_system": "long_walk", "definition_for_system": "A walk", "tree": tree})
        self.api.send(stop("walking", "long_walk"), "Begin. " * 700)
        gate.wait()

    def answers(self):
        """Every API response about the sample, as `[tenant, path, answer]`."""
        for tenant, api in (("default", self.stack), ("acme", self.api)):
            paths = ["/v1/conversations", "/v1/turns", "/v1/approvals", "/v1/webhooks", "/v1/tasks", "/v1/key"]
            paths += ["/v1/usage?since=2000-01-01", "/v1/erasures", "/v1/erasures/approvals", "/v1/schedules"]
            paths += ["/v1/threads"]
            paths += ["/v1/tasks/note/case-runs", *["/v1/tasks/note/cases"] * (api is self.api)]
            paths += [f"/v1/case-runs/{each['id']}/results" for each in api.get("/v1/tasks/note/case-runs")["items"]]
            paths += [f"/v1/knowledge/{each['name']}/documents" for each in api.get("/v1/knowledge")["items"]]
            for each in api.get("/v1/conversations")["items"]:
                path = f"/v1/conversations/{each['id']}"
                paths += [path + part for part in ("", "/messages", "/drafts", "/task", "/export")]
                yield tenant, f"{path}/events", stored_events(api, each["id"], self._event_count(each["id"]))
            paths += [f"/v1/turns/{each['id']}/attempts" for each in api.get("/v1/turns")["items"]]
            paths += [f"/v1/webhooks/{each['id']}/deliveries" for each in api.get("/v1/webhooks")["items"]]
            yield from ((tenant, path, api.get(path)) for path in paths)

    def on(self, *replies):
        """A message that gets these replies."""
        text = f"Message {next(self._numbers)}."
        self.stack.model.on(text, *replies)
        return text

    def say(self, conversation, *replies, text=None, api=None, **fields):
        return (api or self.api).say(conversation, text or self.on(*replies), **fields)

    def propose(self, conversation, tool, **arguments):
        return self.say(conversation, proposal(tool, **arguments), draft("Done", "It is done."))["approval"]["id"]

    def running(self, approval):
        wait_until(lambda: self.api.get(f"/v1/approvals/{approval['id']}")["status"] == "running")

    def _key(self, scope):
        return self.stack.cli("keys", "create", "--tenant=acme", f"--name={scope}", f"--scope={scope}").stdout.strip()

    def _event_count(self, conversation):
        return len(self.stack.sql("SELECT 1 FROM events WHERE conversation_id = %s", conversation))

    def _webhooks(self):
        dead = self.receiver.on("/dead", Answer(status=500))
        self.api.post("/v1/webhooks", {"url": self.receiver.on("/resets", Answer()), "types": ["turn.reset"]})
        self.api.post("/v1/webhooks", {"url": dead, "types": ["turn.failed", "turn.cancelled"]})
        everything = self.receiver.on("/everything", Answer())
        self.stack.post("/v1/webhooks", {"url": everything})
        self.say(self.stack.conversation("note"), "Hello again.", api=self.stack)

    def _drafts(self):
        api = self.api
        fields = {"external_id": "ticket-1", "user": USER, "inputs": {"notes": "Tea"}, "metadata": {"plan": [1, None]}}
        conversation = api.conversation("note", **fields)
        self.say(conversation, question("Pour qui ?"), transcribed=True)
        self.say(
            conversation, "", draft("Été ☀", 'Tab\there, \\N, "quotes"\nand a second line.'), draft("Été", "Bref.")
        )
        api.post(f"/v1/conversations/{conversation}/drafts", {"base_version": 1, "text": "Edited by its user."})
        api.say(conversation, action={"name": "shorter"})
        return conversation

    def _typed(self, note):
        amount = {"info_name": "amount", "description": "The amount", "type": "number"}
        typed = {"name_for_system": "typed", "infos_to_extract": [amount], "output_schema": {"type": "object"}}
        self.api.post("/v1/tasks", note | typed)
        self.api.post("/v1/tasks", {"name_for_system": "signed", "extends": "typed", "footer": "Signed."})
        self.stack.model.on("It cost 41.5", facts(amount=41.5) + draft("Claim", "Please pay.", urgent=True))
        assert self.say(self.api.conversation("typed"), text="It cost 41.5")["facts"] == {"amount": 41.5}
        call = {"name": "typed", "arguments": {"message": self.on("Which account?"), "amount": 12}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        self.api.http.post(
            "/mcp", json=body, headers={"Accept": "application/json, text/event-stream"}
        ).raise_for_status()

    def _decisions(self):
        api, receiver = self.api, self.receiver
        conversation = api.conversation("errand")

        def decide(approval, decision="approve", **fields):
            api.wait_turn(api.decide(approval, decision, **fields)["next_turn_id"])
            return approval

        receiver.on("/send", Answer({"sent": True}), Answer(status=404), Answer(status=500))
        decide(self.propose(conversation, "send", to="Ana"), arguments={"to": "Li"}, decided_by="zoe")
        _, _, unknown = (decide(self.propose(conversation, "send")) for _ in range(3))
        api.post(f"/v1/approvals/{unknown}/result", {"status": "succeeded", "result": "It did arrive."})
        decide(self.propose(conversation, "send"), "deny", reason="Not now")
        self.propose(conversation, "send")
        expiring = self.propose(conversation, "hurried")
        wait_until(lambda: api.get(f"/v1/approvals/{expiring}")["status"] == "expired")
        reading = self.propose(conversation, "read_page", url=receiver.on("/page", PAGE))
        api.wait_turn(api.get(f"/v1/approvals/{reading}")["next_turn_id"])
        api.post("/v1/conversations/import", api.get(f"/v1/conversations/{conversation}/export"))

    def _audit(self):
        """A tree's call. Remembered consent and a repeated decision, for a user who stays and one who is erased."""
        api, stack = self.api, self.stack
        self.receiver.on("/send", Answer({"sent": True}))
        nodes = {"init": {"type": "tool", "tool": "send", "text": "May I?"}}
        stack.post("/v1/tasks", {"name_for_system": "walk", "definition_for_system": "Walk", "tree": {"nodes": nodes}})
        assert stack.say(stack.conversation("walk"), "Go")["approval"]["node"] == "init"
        for user in ("stays", "erased"):
            conversation = api.conversation("errand", user={"id": user})
            first = self.propose(conversation, "send")
            api.wait_turn(api.decide(first, remember=True)["next_turn_id"])
            api.decide(first, decided_by="li", reason="Me too")
            api.wait_turn(api.get(f"/v1/approvals/{self.propose(conversation, 'send')}")["next_turn_id"])
        api.http.delete("/v1/users/erased").raise_for_status()

    def _schedules(self, note):
        """A reminder and a cron line that wait, and one each that has fired, failed and been cancelled."""
        api, soon = self.api, date.today() + timedelta(2)
        api.post("/v1/tasks", note | {"name_for_system": "later", "tools": [{"tool_name": "remind"}]})
        conversation, at = api.conversation("later", user=USER), f"{soon}T09:00Z"
        for message in ({"role": "agent", "text": "Hello?"}, {"action": {"name": "shorter"}}):
            made = api.post("/v1/schedules", {"conversation_id": conversation, "message": message, "at": at})["id"]
            self.stack.sql("UPDATE schedules SET next_at = now(), due_at = now() WHERE id = %s", made)
        wait_until(lambda: not api.get("/v1/schedules", status="waiting")["items"])
        rarely = {"message": {"text": "Any news?"}, "cron": "0 9 29 2 *", "timezone": "Europe/Paris"}
        api.post("/v1/schedules", rarely | {"conversation_id": conversation, "cancel_on_reply": True})
        api.post("/v1/schedules", rarely | {"task": "note", "user": USER})
        reminder = self.propose(conversation, "remind", text="Tea", date=str(soon), time="09:00")
        api.wait_turn(api.decide(reminder)["next_turn_id"])

    def _summaries(self, note):
        """One that is stored, and one that was given up."""
        api, stack = self.api, self.stack
        api.post("/v1/tasks", note | {"name_for_system": "lasting", "summarize": True, "max_history_entries": 1})

        def imported(reply):
            history = [{"role": "user", "text": "and so on " * 900 + self.on(reply)}] * 2
            return api.post("/v1/conversations/import", {"task": "lasting", "messages": history})["id"]

        imported("User wants tea.")
        failing = imported(Refusal(500))
        wait_until(lambda: stack.sql("SELECT 1 FROM jobs WHERE failures > 0"))
        stack.sql("UPDATE jobs SET failures = 5, due_at = now() WHERE subject = %s", failing)
        wait_until(lambda: not stack.sql("SELECT 1 FROM jobs WHERE kind = 'summary'"))

    def _assistant(self):
        """One task's call, and then another task's draft."""
        api = self.api
        fields = {"name_for_system": "desk", "definition_for_system": "A desk", "final_instruction": "Say so."}
        api.post("/v1/tasks", fields | {"tasks": ["errand", "typed"]})
        conversation = api.conversation("desk")
        self.say(conversation, text="It cost 41.5", use_task="typed")
        self.say(conversation, proposal("send"), use_task="errand")
        self.say(conversation, "Anything else?", use_task="errand")

    def _files(self, note):
        """A cited document, attachments of each outcome, and an upload that no message has."""
        api = self.api
        put_document(api, "teas", "list.pdf", documents.pdf("Sencha steeps for 90 seconds."))
        api.post("/v1/tasks", note | {"name_for_system": "reader", "knowledge": ["teas"]})
        files = [inline("a.txt", "Plums"), inline("b.jpg", documents.photo((8, 8))), inline("c.txt", "")]
        self.stack.model.on_audio(voice := documents.wav(0.1), "Spoken words.")
        self.say(api.conversation("note"), "Heard.", attachments=[inline("d.wav", voice)])
        self.say(api.conversation("reader"), text=f"Sencha? {self.on('It steeps for 90 seconds.')}", attachments=files)
        # The sample's Postgres has no pgvector, but must open on one that has.
        self.stack.sql("""INSERT INTO passage_embeddings (file_id, owner, number, dimensions, signs, model, embedding)
            SELECT file_id, owner, number, 2, B'10', 'small', '{0.6, -0.8}' FROM passages LIMIT 1""")
        upload(api, "unused.txt", b"Pears")

    def _cases(self):
        """One from a turn and one from the tasks folder. One run completes, and another fails."""
        api, stack = self.api, self.stack
        turn = self.say(api.conversation("note", user=USER), "Noted.")
        api.post("/v1/tasks/note/cases", {"turn_id": turn["id"]})
        case = {"id": "refused", "messages": [{"role": "user", "text": self.on(Refusal(401))}]}
        (stack.tasks_dir / "cases").mkdir()
        stack.write("cases/note.json", json.dumps([case | {"expect": {"outcome": "draft"}}]))
        for tenant in (api, stack):
            tenant.post("/v1/tasks/note/case-runs", {})
        wait_until(lambda: not stack.sql("SELECT 1 FROM case_runs WHERE ended_at IS NULL"))

    def _workbench(self, note):
        """A task that was saved as text, and a trial of a change to it."""
        written = note | {"name_for_system": "written"}
        saved = {"text": f"# A comment\n{json.dumps(written)}", "base_revision": None}
        self.api.http.put("/v1/tasks/written/text", json=saved).raise_for_status()
        self.say(self.api.post("/v1/trials", {"text": json.dumps(written | {"greeting": "Hi"})})["id"], "Tried.")

    def _inbox(self):
        """A complaint that was marked as done, and then a failure that is still open."""
        api, conversation = self.api, self.api.conversation("note")
        api.post(f"/v1/turns/{self.say(conversation, 'No.')['id']}/feedback", {"rating": "down"})
        api.post(f"/v1/threads/{conversation}/done")
        self.say(conversation, Refusal(400))

    def _thread(self):
        """News that overtakes a call, a colleague, a burst's wait and a complaint."""
        api = self.api
        conversation = api.conversation("errand", task_version="latest")
        approval = self.propose(conversation, "send")
        news = self.say(conversation, "The water is off.", role="event", metadata={"job": 7}, debounce_s=0.01)
        api.post(f"/v1/turns/{news['id']}/feedback", {"rating": "down", "comment": "Too curt"})
        api.wait_turn(api.decide(approval, "deny")["next_turn_id"])
        api.http.patch(f"/v1/conversations/{conversation}", json={"metadata": {"flat": "4B"}}).raise_for_status()
        api.send(conversation, "I will ring you.", role="agent")

    def _front_end(self):
        run = {"threadId": "page", "runId": "1", "messages": [{"id": "1", "role": "user", "content": self.on("Seen.")}]}
        context = [{"description": "The open page", "value": "Teas"}]
        self.api.http.post("/v1/ag-ui/note", json=run | {"context": context}).raise_for_status()

    def _chat_app(self):
        """A reply that fails, and a colleague's words that the user sees only with the next."""
        chat = Chat(self.api, "note", user="chatter")
        with pytest.raises(openai.InternalServerError):
            chat.say(self.on(Reply("<execution><draft>Cut", finish="length")))
        chat.say(self.on("Noted."))
        self.api.send(chat.conversation_id, "This is Ben.", role="agent")
        chat.say(self.on("Hello."))

    def _failures(self):
        api = self.api
        conversation = api.conversation("note")
        failed = self.say(conversation, Reply("<execution><draft>Cut", finish="length"), "Whole now.")
        api.wait_turn(api.post(f"/v1/turns/{failed['id']}/retry")["turn_id"])
        self.stack.sql("UPDATE deliveries SET queued_at = now() - interval '2 days' WHERE type = 'turn.failed'")
        wait_until(
            lambda: not self.stack.sql("SELECT 1 FROM deliveries WHERE type = 'turn.failed' AND status = 'pending'")
        )
        accepted = api.send(conversation, self.on(Reply("Half a ", "thought ", Gate())))
        with api.events(conversation, accepted["cursor"]) as events:
            events.until("message.delta")
        api.post(f"/v1/turns/{accepted['turn_id']}/cancel")


def stored_events(api, conversation, last_sequence):
    if not last_sequence:
        return []
    with api.events(conversation) as stream:
        frames = stream.until(lambda frame: frame.data.get("sequence") == last_sequence)
    return [{"id": frame.id, **frame.data} for frame in frames if "sequence" in frame.data]
