"""The checks of what assistants, files, knowledge and the adapters add."""

import re

from benchmarks.chaos.findings import ADAPTER, DOUBLED, FILE, LOST, RECORD, WRONG_TASK
from benchmarks.chaos.ledger import CHAT
from benchmarks.chaos.stored import grouped

_WORD = re.compile(r"\d+é\d+")


def choices(ledger, stored):
    """An assistant's reply is by the task whose subject its user raised, or whose call it follows."""
    proposers = {one["next_turn_id"]: stored.turns[one["turn_id"]]["task"] for one in stored.approvals.values()}
    for messages in grouped(stored.messages, "conversation_id").values():
        unanswered, served = [], set()
        for message in messages:
            if message["role"] == "assistant" and (served or unanswered):
                turn = stored.turns[message["turn_id"]]
                # News changes no subject.
                due = {subject for role, subject in unanswered if role == "user"}
                due = due or served or {subject for _, subject in unanswered}
                due = {proposers[turn["id"]]} if turn["id"] in proposers else due
                prompted = ledger.prompted_as.get(stored.call_of(turn["id"]))
                if turn["task"] not in due or prompted != turn["task"]:
                    yield WRONG_TASK, f"turn {turn['id']} was for {due}, went to {turn['task']}, and read {prompted}"
                unanswered, served = [], served | {turn["task"]}
            elif message["turn_id"] and (subject := ledger.subjects.get(message.get("mark"))):
                unanswered.append((message["role"], subject))


def privacy(ledger, stored):
    """No task of an assistant reads the result of another's call."""
    owners = {one["result"]: stored.turns[one["turn_id"]]["task"] for one in stored.approvals.values()}
    for call, task in ledger.prompted_as.items():
        for text in ledger.readings[call]:
            if owners.get(text, task) != task:
                yield WRONG_TASK, f"model call {call} for {task} read {text}, which is for {owners[text]}"


def enclosures(ledger, stored):
    """Each file and document was read once, and was in the prompt that answered its message."""
    for mark, enclosure in ledger.enclosures.items():
        for message in stored.by_mark[mark][:1]:
            if enclosure.kind == "knowledge":
                files = stored.documents[f"{mark}.txt"]
            else:
                files = [stored.files[file_id] for file_id in message["file_ids"] or ()]
            states, times = [(one["status"], one["error"]) for one in files], message["text"].count(enclosure.text)
            call = stored.call_of(message["turn_id"])
            if states != [("ready", None)]:
                yield FILE, f"the {enclosure.kind} of {mark} is stored as {states}"
            elif times != (enclosure.kind == "voice note"):
                yield FILE, f"the words of the {enclosure.kind} stand {times} times in the message {mark}"
            elif call and enclosure.text not in ledger.readings.get(call, ()):
                yield FILE, f"turn {message['turn_id']} answered {mark} without having read its {enclosure.kind}"


def requests(ledger, stored):
    """However often an adapter's client asked, its message is stored once, with one turn, and nothing forks."""
    for user, asked in grouped(map(vars, ledger.requests), "user").items():
        for request in asked:
            mark, turn_ids = request["mark"], [row["turn_id"] for row in stored.by_mark[request["mark"]]]
            if len(turn_ids) > 1:
                yield DOUBLED, f"{mark} was sent over {request['protocol']}, and has the turns {turn_ids}"
            elif not (request["is_over"] and turn_ids and turn_ids[0]):
                yield LOST, f"{mark} has the turns {turn_ids}, and its client has {request}"
        if len(ids := {row["conversation_id"] for one in asked for row in stored.by_mark[one["mark"]]}) > 1:
            yield DOUBLED, f"{user} held one conversation over {asked[0]['protocol']}, which is stored as {ids}"


def answers(ledger, stored):
    """A chat app is shown each reply once, in order. An agent is shown the last reply to each of its messages."""
    replies = grouped(stored.replies.values(), "conversation_id")
    shown_until = {}
    for request in ledger.requests:
        if request.is_over and not request.error and len(rows := stored.by_mark[request.mark]) == 1:
            conversation_id = rows[0]["conversation_id"]
            turn_ids = [one["turn_id"] for one in replies[conversation_id]]
            own = [turn_id for turn_id in turn_ids if stored.marks[turn_id] == request.mark]
            if request.protocol == CHAT:
                end = turn_ids.index(own[0]) + 1 if own else 0
                due, shown_until[conversation_id] = turn_ids[shown_until.get(conversation_id, 0) : end], end
            else:
                due = own[-1:]
            words = [word for turn_id in due for word in _WORD.findall(stored.words_of(turn_id))]
            if not words or _WORD.findall(request.shown) != words:
                yield ADAPTER, f"{request.mark} should show {due}, and its client has {request}"


def dialogs(ledger, stored):
    """An answer in MCP's consent dialog decided its call."""
    by_call = {one["proposed_arguments"]["call"]: one for one in stored.approvals.values()}
    for decision in ledger.decisions:
        if not decision.approval_id:
            approval = by_call[decision.arguments["call"]]
            if not approval["decided_by"] or decision.approve == (approval["status"] == "denied"):
                yield RECORD, f"{decision} disagrees with its approval {approval['id']}: {approval['status']}"


CHECKS = choices, privacy, enclosures, requests, answers, dialogs
