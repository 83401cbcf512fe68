"""Users, workers and upkeep, whose moves are played on real Postgres and on `rules`, which must agree."""

import asyncio
import sys
import uuid

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from errandry.conversation.context import Ending, ToolSpec
from errandry.conversation.retries import RetryDecision
from errandry.replies.validation import ValidReply
from errandry.store import (
    IdempotencyKey,
    Refused,
    approvals,
    attempts,
    conversations,
    drafts,
    erasures,
    jobs,
    keys,
    transcripts,
    turns,
)
from errandry.store.checkpoints import Checkpoints
from errandry.tasks.loading import parse_task
from tests.store import invariants
from tests.store.rules import Approval, Conversation

TOOLS = {
    tool.name: tool
    for tool in (
        ToolSpec("pay", "", {}),
        ToolSpec("sync", "", {}, idempotent=True),
        ToolSpec("look", "", {}, needs_consent=False),
        ToolSpec("refund", "", {}, approver="staff"),
        ToolSpec("print", "", {}, kind="caller"),
        ToolSpec("book", "", {}, approver="staff", background=True),
        ToolSpec("order", "", {}, idempotent=True, background=True),
        ToolSpec("build", "", {}, kind="caller", needs_consent=False, background=True),
    )
}
TASK = parse_task(
    {
        "name_for_system": "note",
        "definition_for_system": "A note",
        "final_instruction": "Write it",
        "tools": [{"tool_name": name} for name in TOOLS],
    }
)
NEW = {"task": "note", "task_version": TASK.version, "own_task": False, "user": {}, "inputs": {}, "metadata": {}}
WORK = attempts.Work("model", [], None, "reply", None, None)
LEASE_S = 600
DEBOUNCE_S = 60
BACKLOG = 5
OPEN_CALLS = 3
"""Fewer than a tenant's share of wakeups, so that every job that is due has one."""

# Counted back from the latest, which is the likeliest to matter.
picks = st.sampled_from([0, 0, 0, 1, 2, 5])
messages = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "event", "user", "event", "agent"]),
        "reply": st.sampled_from([None, None, None, False, True]),
        "debounce": st.sampled_from([False, False, True]),
        "if_busy": st.sampled_from(["queue", "queue", "queue", "reject", "interrupt"]),
    }
)
# Whether to approve, and whether to edit.
decisions = st.sampled_from([(True, False), (False, False), (True, True), (False, False)])
moves = st.tuples(
    picks,
    st.sampled_from([None, None, None, None, None, "lose", "expire", "repair", "wait", "fail", "fail"]),
    st.sampled_from([*TOOLS, "pay", None, None]),
    st.sampled_from(["succeeded", "failed", "unknown", "unknown"]),
)
# What somebody does while a call waits for a decision.
reactions = st.sampled_from(["event", "approve", "event", "user", "deny", "expire", "approve"])


def pick(items, back):
    return items[-1 - back % len(items)]


def refusal(step):
    try:
        step()
    except Refused as refused:
        return refused.code
    return None


class Store(RuleBasedStateMachine):
    """One conversation at a time, of a tenant of its own. Time passes by moving a due time into the past."""

    def __init__(self, store, reached):
        super().__init__()
        self.run, self.db, self.published, self.reached = store.run, store.db, store.published, reached
        self.tenant = uuid.uuid4().hex
        self.sql("INSERT INTO tenants (name) VALUES (%(id)s)", self.tenant)
        self.begin()

    def begin(self):
        self.model = Conversation(self.run(conversations.create(self.db, self.tenant, NEW, None))["id"], BACKLOG)
        self.claims, self.sent, self.answered = [], [], []
        self.published.clear()
        self.send()

    def sql(self, statement, subject):
        self.run(self.db.value(f"{statement} RETURNING 1", id=subject))

    def at_once(self, steps):
        async def race():
            return await asyncio.gather(*steps, return_exceptions=True)

        return self.run(race())

    def agree(self, expected, change):
        assert refusal(lambda: self.run(change)) == refusal(expected)

    def accept(self, key, **fields):
        return turns.accept(self.db, self.tenant, self.model.id, {"text": "Hello", **fields}, BACKLOG, key)

    def make_due(self, subject):
        self.sql("UPDATE jobs SET due_at = now() WHERE subject = %(id)s AND stage = 'waiting'", subject.id)
        self.run(jobs.notify_waiting(self.db, self.tenant))

    # Users, the backend and its staff

    @rule(messages=st.lists(messages, min_size=1, max_size=3))
    def talk(self, messages):
        for message in messages:
            self.send(**message)
            self.compare()

    def send(self, role="user", reply=None, debounce=False, if_busy="queue"):
        """Twice at once, under one key."""
        key = IdempotencyKey(uuid.uuid4().bytes, b"body")
        fields = {"role": role, "reply": reply, "debounce_s": debounce * DEBOUNCE_S, "if_busy": if_busy}
        first, second = self.at_once([self.accept(key, **fields) for _ in range(2)])
        try:
            turn = self.model.accept(role, reply, debounce, if_busy)
        except Refused as refused:
            assert first.code == second.code == refused.code
            return
        assert first == second
        if turn:
            turn.id = turn.id or first["turn_id"]
        assert first["turn_id"] == (turn and turn.id)
        self.sent.append((key, first))

    @rule(back=picks)
    def send_again(self, back):
        key, answer = pick(self.sent, back)
        assert self.run(self.accept(key, if_busy="interrupt")) == answer
        assert refusal(lambda: self.run(self.accept(IdempotencyKey(key.scope, b"other")))) == "idempotency_key_reused"

    @rule(paused=st.sampled_from([False, True]))
    def pause(self, paused):
        self.model.pause(paused)
        self.run(conversations.update(self.db, self.tenant, self.model.id, {"paused": paused}, None, None))

    @rule(back=picks)
    def cancel(self, back):
        turn = pick(self.model.turns, back)
        self.model.end(turn, "cancelled")
        assert self.run(turns.cancel(self.db, self.tenant, turn.id, None, None))["status"] == turn.status

    @rule(back=picks)
    def retry(self, back):
        turn = pick([turn for turn in self.model.turns if turn.status == "failed"] or self.model.turns, back)
        self.agree(lambda: self.model.retry(turn), turns.retry(self.db, self.tenant, turn.id, 1000, None))

    @precondition(lambda self: self.model.approvals)
    @rule(back=picks, choices=st.lists(decisions, min_size=1, max_size=3), remember=st.booleans())
    def decide(self, back, choices, remember):
        """All at once. Whichever won, the answers are those of decisions made one by one with the winner first."""
        approval = pick(self.model.pending or self.model.approvals, back)
        proposed = {"call": approval.arguments["call"]}
        choices = [(approve, proposed | {"edited": True} if edit else proposed) for approve, edit in choices]
        made = [
            approvals.DecisionRecord(approve, "user", keys.Credential("token"), arguments, None, remember)
            for approve, arguments in choices
        ]
        answers = self.at_once([approvals.decide(self.db, self.tenant, approval.id, one, None) for one in made])
        codes = [None if isinstance(answer, dict) else answer.code for answer in answers]
        for code, choice in sorted(zip(codes, choices, strict=True), key=lambda pair: bool(pair[0])):
            assert code == refusal(lambda choice=choice: self.model.decide(approval, *choice, remember))

    @precondition(lambda self: self.model.approvals)
    @rule(back=picks)
    def post_result(self, back):
        approval = pick(self.model.approvals, back)
        awaited = approval.tool.kind == "caller" and approval.status in ("approved", "running")
        posting = approvals.post_result(self.db, self.tenant, approval.id, "succeeded", uuid.uuid4().hex, "user", None)
        assert refusal(lambda: self.run(posting)) == (
            None if awaited or approval.status == "unknown" else "result_not_expected"
        )
        if awaited:
            self.model.end_try(approval, "succeeded")
        elif approval.status == "unknown":
            approval.status = "succeeded"

    @rule(stale=st.booleans())
    def edit_draft(self, stale):
        running = any(turn.status == "running" for turn in self.model.turns)
        edit = drafts.edit(self.db, self.tenant, self.model.id, self.model.drafts - stale, None, "Mine", None)
        code = refusal(lambda: self.run(edit))
        assert code == ("stale_draft" if stale else "conversation_busy" if running else None)
        self.model.drafts += code is None

    @precondition(lambda self: len(self.model.turns) > 15)
    @rule()
    def delete(self):
        running = [turn.id for turn in self.model.turns if turn.status == "running"]
        erasure = erasures.Erasure("conversation", None, None)
        assert (
            self.run(erasures.delete_conversation(self.db, self.tenant, self.model.id, erasure))["running"] == running
        )
        self.begin()

    # Workers and upkeep

    @initialize(rounds=st.lists(st.tuples(moves, reactions), min_size=6, max_size=10))
    def get_going(self, rounds):
        self.converse(rounds)

    @rule(rounds=st.lists(st.tuples(moves, reactions), min_size=1, max_size=3))
    def converse(self, rounds):
        """Long strides, since the rarer states lie several calls deep."""
        for move, reaction in rounds:
            if reaction in ("event", "user") or not self.model.pending:
                self.send("event" if reaction == "event" else "user")
            elif reaction == "expire":
                self.let_time_pass(move[0], overdue=True, noticed=True)
            else:
                self.decide(move[0], [(reaction == "approve", False)], remember=False)
            self.compare()
            self.work([move] * 3)

    @rule(moves=st.lists(moves, min_size=1, max_size=6))
    def work(self, moves):
        for back, failure, tool, status in moves:
            if not self.model.jobs:
                break
            if (subject := pick(self.model.jobs, back)) in self.model.claims:
                self.go_on(subject, *self.model.claims[subject], failure, tool, status)
            elif getattr(subject, "debounce", None) == "waiting":
                self.end_debounce(subject)
            else:
                self.claim(subject)
            self.compare()

    def end_debounce(self, turn):
        assert self.run(self.ask_for(turn)) is None
        turn.debounce = "over"
        self.sql("UPDATE turns SET not_before = now() WHERE id = %(id)s", turn.id)
        self.make_due(turn)

    def ask_for(self, subject):
        if isinstance(subject, Approval):
            return approvals.claim_call(self.db, subject.id, LEASE_S)
        return attempts.claim(self.db, subject.id, LEASE_S, 100, {"default": 100_000})

    def claim(self, subject):
        """Two workers get the wakeup, and one wins."""
        self.published.remove(subject.id)
        won = [
            answer for answer in self.at_once([self.ask_for(subject) for _ in range(2)]) if answer and answer["claim"]
        ]
        if not isinstance(subject, Approval):
            if subject.status == "queued":
                self.model.start(subject)
            [claimed], role = won, "llm"
            invariants.a_turn_reads_what_it_answers(self.model, subject, claimed)
        elif subject.tool.kind == "caller":
            subject.status, subject.tries, role = "running", 1, "caller"
            assert not won
            claimed = self.run(self.db.value("SELECT to_json(j) FROM jobs j WHERE subject = %(id)s", id=subject.id))
        else:
            subject.status, subject.tries = "running", subject.tries + 1
            [claimed], role = won, "tools"
            assert (claimed["tool"], claimed["arguments"]) == (subject.tool.name, subject.arguments)
        self.hold(subject, role, claimed["claim"])

    def hold(self, subject, role, claim):
        self.model.claims[subject] = role, claim
        self.claims.append((subject, role, claim))

    @property
    def ended_claims(self):
        return [(subject, *claim) for subject, *claim in self.claims if self.model.claims.get(subject) != tuple(claim)]

    def go_on(self, subject, role, claim, failure, tool, status):
        model, db = self.model, self.db
        if role == "caller" or (failure == "expire" and role != "parser"):
            assert not self.run(jobs.reclaim(db, subject.id, role, claim, None))
            self.sql("UPDATE jobs SET due_at = now() WHERE subject = %(id)s", subject.id)
            assert self.run(jobs.reclaim(db, subject.id, role, claim, None))
            model.apply_retry(subject, "lose") if role == "llm" else model.end_try(subject, "unknown")
        elif role == "tools":
            model.end_try(subject, status)
            assert self.run(approvals.finish_call(db, subject.id, claim, status, "result", [])) == subject.status
        elif role == "llm" and failure in ("lose", "wait", "fail"):
            model.apply_retry(subject, failure)
            assert self.run(attempts.end(db, subject.id, claim, WORK, RetryDecision(failure, "code", "Detail.")))
        elif role == "llm":
            assert self.run(attempts.end(db, subject.id, claim, WORK, Ending()))
            self.hold(subject, "parser", claim)
        elif failure in ("repair", "fail"):
            model.apply_retry(subject, failure)
            assert self.run(attempts.reject(db, subject.id, claim, RetryDecision(failure, "code", "Detail."), None))
        else:
            tool = None if model.foreground or len(model.open_calls) >= OPEN_CALLS else TOOLS.get(tool)
            arguments = {"call": len(model.approvals)}
            model.complete(subject, tool, arguments)
            reply = (
                ValidReply("approval", "May I?", arguments=arguments) if tool else ValidReply("draft", "", "To", "Do")
            )
            assert self.run(attempts.complete(db, subject.id, claim, reply, tool))
        if role == "tools" and (subject.status, subject.tries) == ("running", 2):  # The third try backs off.
            self.make_due(subject)

    @rule(back=picks)
    def notify_out_of_turn(self, back):
        model = self.model
        for subjects in filter(None, (model.turns, model.approvals)):
            if (subject := pick(subjects, back)) not in model.jobs or subject in model.claims:
                assert self.run(self.ask_for(subject)) is None

    @precondition(lambda self: self.ended_claims)
    @rule(back=picks)
    def wake_up(self, back):
        """A worker that was paused tries all that its role can do, under a claim that has ended."""
        subject, role, claim = pick(self.ended_claims, back)
        db, failure = self.db, RetryDecision("fail", "code", "Detail.")
        if role == "llm":
            steps = [
                attempts.end(db, subject.id, claim, WORK, failure),
                Checkpoints(db, subject.id, claim, LEASE_S).save({}, [{"type": "node.started"}]),
            ]
        elif role == "parser":
            steps = [
                attempts.complete(db, subject.id, claim, ValidReply("message", "Late"), None),
                attempts.reject(db, subject.id, claim, failure, None),
            ]
        else:
            steps = [approvals.finish_call(db, subject.id, claim, "succeeded", "Late", [])]
        assert not any(self.at_once([*steps, jobs.reclaim(db, subject.id, role, claim, None)]))
        lost = self.run(jobs.heartbeat(db, "worker", "llm", 1, 1, LEASE_S, {claim: subject.id}))
        assert lost == ([] if claim in self.model.claims.get(subject, ()) else [claim])

    @precondition(lambda self: self.model.pending)
    @rule(back=picks, overdue=st.booleans(), noticed=st.booleans())
    def let_time_pass(self, back, overdue, noticed):
        approval = pick(self.model.pending, back)
        if overdue:
            approval.overdue = True
            self.sql("UPDATE approvals SET expires_at = now() WHERE id = %(id)s", approval.id)
        if noticed:
            self.model.expire(approval)
            self.run(approvals.expire(self.db, approval.id))

    # What must hold after every change, and at the end

    @invariant()
    def compare(self):
        stored = self.snapshot(self.model.id)
        invariants.rows_are_the_models(self.model, stored)
        invariants.the_history_is_the_models(self.model, stored)
        invariants.each_job_has_a_claim_or_a_wakeup(self.model, stored, self.published)
        invariants.events_tell_each_thing_once(self.model, stored, self.published)
        invariants.each_outcome_follows_its_proposal_once(stored)
        self.answered = invariants.nothing_is_put_before_a_reply(stored, self.answered)
        assert stored["counter"] == stored["queued"]
        self.reached.update(one.status for one in (*self.model.turns, *self.model.approvals))
        self.reached.update(
            f"{one.status} in the background" if one.tool.background else f"{one.status} after news"
            for one in self.model.approvals
            if one.detached
        )

    def snapshot(self, conversation_id):
        stored = self.run(self.db.value(invariants.SNAPSHOT, tenant=self.tenant, id=conversation_id))
        return {name: [] if rows is None else rows for name, rows in stored.items()}

    def teardown(self):
        if not sys.exception():
            self.finish()

    def finish(self):
        """Once the pause is over and every call is decided, every turn ends. The export then imports as it stands."""
        self.pause(False)
        self.compare()
        while self.model.jobs or self.model.pending:
            if self.model.jobs:
                self.work([(0, None, None, "succeeded")])
            else:
                self.decide(0, [(True, False)], remember=False)
                self.compare()
        stored = self.snapshot(self.model.id)
        assert all(turn["ended_at"] for turn in stored["turns"])
        history = transcripts.history_rows(self.run(self.exported()))
        copy = self.run(conversations.create(self.db, self.tenant, NEW, None, history))
        assert invariants.layout(self.snapshot(copy["id"])) == invariants.layout(stored)

    async def exported(self):
        head, messages, drafts = await transcripts.export(self.db, self.tenant, self.model.id)
        lists = {"messages": [each async for each in messages], "drafts": [each async for each in drafts]}
        return head.model_copy(update=lists)
