"""`errandry chat` through a pipe and in a terminal, against a real deployment."""

import os
import pty
import re
import select
import signal
import subprocess
from contextlib import closing

import pytest

from errandry.testing import Gate, Refusal, Reply
from errandry_services.launcher.roles import errandry
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.waiting import wait_until


class TerminalUser:
    """A person at a terminal."""

    def __init__(self, stack, *arguments):
        self._side, far = pty.openpty()
        env = stack.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process = subprocess.Popen(
            errandry("chat", *arguments), stdin=far, stdout=far, stderr=far, env=env, start_new_session=True
        )
        self._far, self._unread = far, b""

    def type(self, keys):
        os.write(self._side, keys.encode())

    def see(self, text):
        def seen():
            while select.select([self._side], [], [], 0)[0]:
                self._unread += os.read(self._side, 65536)
            return text.encode() in self._unread

        wait_until(seen, f"{text!r} on the screen")
        self._unread = self._unread.split(text.encode(), 1)[1]

    def see_prompt(self):
        self.see("\x1b[?2004h")  # A prompt begins by asking the terminal to bracket pastes.

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._side)
        os.close(self._far)


@pytest.fixture
def user(stack, errand):
    user = TerminalUser(stack, errand.task)
    yield user
    user.close()


def conversation_of(run):
    return re.search(r"Conversation ([\w-]+)", run.stderr)[1]


def test_a_piped_chat_picks_a_task_asks_drafts_and_acts(stack, errand):
    rule = stack.model.on(
        word := trigger(),
        question("For \x1b[2J\x07\x9b\u202ewhom?"),
        "Here it is. " + draft("Dinner", "For Ana.\nAt eight."),
        draft("Dîner", "Pour Ana."),
    )
    lines = [errand.task, word, "", "/usr/bin is not a command", "/translate French", "/help", "/quit", "unsent"]
    run = stack.cli("chat", "--user-name", "Zoé", input="\ufeff" + "\r\n".join(lines))
    assert run.returncode == 0, run.stderr
    shown = re.sub("─{3,}", "", run.stdout)
    assert "What shall I book?\n" in shown
    assert "For [2Jwhom?\n" in shown
    assert "Here it is.\n── Draft \nDinner\n\nFor Ana.\nAt eight.\n── version 1 \n" in shown
    assert "── Draft \nDîner\n\nPour Ana.\n── version 2 \n" in shown
    assert "/translate LANGUAGE" in shown
    assert rule.count == 3
    assert "Zoé" in rule.requests[0].text
    assert "French" in rule.requests[-1].last_user


@pytest.mark.parametrize(("options", "zone"), [(["--timezone", "GMT+5:30"], "UTC+05:30"), ([], "UTC+08:00")])
def test_the_zone_is_the_one_given_or_the_machines(stack, errand, options, zone):
    rule = stack.model.on(word := trigger(), "Hello.")
    stack.cli("chat", errand.task, *options, input=word, env={"TZ": "CST-8"}).check_returncode()
    assert f"({zone})" in rule.requests[0].text


def test_an_action_hands_the_draft_to_another_task(stack, errand):
    stack.model.on(word := trigger(), draft("Dinner", handed := trigger()))
    stack.model.on(handed, question("Who attended?"))
    run = stack.cli("chat", errand.task, input=f"{word}\n/recap\n")
    assert run.returncode == 0, run.stderr
    assert run.stdout.endswith("Who attended?\n")
    handed_to = re.findall(r"Conversation ([\w-]+)", run.stderr)[1]
    assert stack.get(f"/v1/conversations/{handed_to}")["task"] == "meeting_recap"


def test_only_an_explicit_yes_consents(stack, errand):
    word = trigger()
    stack.model.on(word, *(proposal(errand.tool, note=word, seats=n) for n in range(1, 5)), draft("Booked", "Done."))
    first = stack.cli("chat", errand.task, input=f"{word}\n\nyes but later\nn\n")
    assert first.returncode == 0, first.stderr
    assert "  seats: 4\n" in first.stdout
    assert errand.calls(word) == []
    approvals = stack.get("/v1/approvals", conversation_id=conversation_of(first))["items"]
    assert sorted((a["arguments"]["seats"], a["status"], a["reason"]) for a in approvals) == [
        (1, "denied", None),
        (2, "denied", "yes but later"),
        (3, "denied", None),
        (4, "pending", None),
    ]
    second = stack.cli("chat", "--resume", conversation_of(first), input="YES\n")
    assert errand.calls(word) == [{"note": word, "seats": 4}]
    assert "The tool succeeded: Table 12" in second.stdout
    assert "Done." in second.stdout


def test_a_person_who_answers_with_another_word_is_asked_again(stack, errand, user):
    word = trigger()
    stack.model.on(word, *(proposal(errand.tool, note=word, seats=n) for n in (1, 2)), draft("Booked", "Done."))
    user.see_prompt()
    user.type(f"{word}\r")
    for first, second in (("Tuesday", ""), ("ja", "y")):
        user.see("say why not")
        user.type(f"{first}\r")
        user.see("Type y to run it")
        user.type(f"{second}\r")
    user.see("Done.")
    assert errand.calls(word) == [{"note": word, "seats": 2}]
    denied = stack.sql("SELECT reason FROM approvals WHERE status = 'denied' AND arguments ->> 'note' = %s", word)
    assert denied == [{"reason": "Tuesday"}]


@pytest.fixture
def claim(stack, recorder):
    """A task whose tool is for staff, and the word that has the model propose it."""
    properties = {"claim": {"type": "string"}, "amount": {"type": "number"}}
    rules = {"approver": "staff", "bind": {"claim": "conversation_id"}}
    tool = stack.add_tool(url=recorder.url, parameters={"properties": properties}, **rules)
    call = proposal(tool, amount="AMOUNT").replace('"AMOUNT"', "1.123456789012345678")
    stack.model.on(word := trigger(), call, question("It is paid?"), question("Still here?"))
    return stack.add_task(tools=[{"tool_name": tool}]), word


def test_a_resumed_chat_decides_as_staff_and_then_shows_the_message_that_waited(stack, claim, recorder):
    task, word = claim
    conversation = stack.conversation(task)
    explanation = stack.say(conversation, word)["approval"]["explanation"]
    stack.post(f"/v1/conversations/{conversation}/messages", {"text": "Any news?"})
    undecided = stack.cli("chat", "--resume", conversation, input="")
    assert (undecided.returncode, recorder.requests) == (0, [])

    run = stack.cli("chat", "--resume", conversation, input="y\n")
    shown = [f"For staff: {explanation}", "(staff approve)", "Run it as staff?", "It is paid?", "Still here?"]
    assert re.search(".*".join(map(re.escape, shown)), run.stdout, re.S), run.stdout
    assert f'  claim: "{conversation}" (fixed)\n' in run.stdout
    assert "  amount: 1.123456789012345678\n" in run.stdout
    assert b"1.123456789012345678" in recorder.requests[0].body


def test_a_message_waits_behind_a_staff_call_that_is_then_decided_elsewhere(stack, claim):
    task, word = claim
    conversation = stack.conversation(task)
    with closing(TerminalUser(stack, "--resume", conversation)) as user:
        user.see_prompt()
        approval = stack.say(conversation, word)["approval"]
        user.type("Any news?\r")
        user.see("for staff to decide")
        user.see("Run it as staff?")
        user.type("\x03")
        user.see("To decide later")
        user.see_prompt()
        stack.decide(approval["id"], arguments={"amount": 150}, decided_by="Bo")
        user.type("And now?\r")
        for text in ("150 (proposed: 1.123456789012345678)", "by Bo (credential: key:", "It is paid?", "Still here?"):
            user.see(text)


def test_a_pipe_never_decides_a_staff_call_with_a_line_that_was_meant_as_a_message(stack, claim, recorder):
    task, word = claim
    conversation = stack.conversation(task)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(errandry("chat", "--resume", conversation), env=stack.env, text=True, **pipes) as chat:
        assert conversation in chat.stderr.readline()
        stack.say(conversation, word)
        _, notices = chat.communicate("Any news?\nyes\n", timeout=60)
    assert (chat.returncode, recorder.requests) == (1, [])
    assert "waits until staff decide" in notices


def test_a_call_whose_bound_argument_has_no_value_is_shown_as_failed_and_not_asked_about(stack):
    tool = stack.add_tool(kind="caller", parameters={"properties": {"customer": {}}}, bind={"customer": "user.id"})
    stack.model.on(word := trigger(), proposal(tool), question("Who are you?"))
    run = stack.cli("chat", stack.add_task(tools=[{"tool_name": tool}]), input=f"{word}\n")
    assert "status is failed" in run.stderr
    assert "Run it" not in run.stdout
    assert "Who are you?" in run.stdout


def test_a_model_that_is_down_ends_a_piped_chat_with_the_cause(stack, errand):
    stack.model.on(word := trigger(), Refusal(503, "Loading the model", retry_after=30))
    run = stack.cli("chat", errand.task, "--patience", "0.2", input=f"{word}\nunsent\n")
    assert run.returncode == 1
    assert re.search(r"Gave up .*Loading the model", run.stderr)
    assert [turn["status"] for turn in stack.get("/v1/turns", conversation_id=conversation_of(run))["items"]] == [
        "cancelled"
    ]


def test_a_missing_worker_ends_a_piped_chat_with_the_cause(new_stack):
    with new_stack(roles=dict.fromkeys(("llm", "parser", "tools", "upkeep"), 0)) as idle:
        run = idle.cli("chat", "follow_up_email", "--patience", "0", input="hello\n")
        assert run.returncode == 1
        assert re.search(r"Gave up .*no llm worker is running", run.stderr)

        for role in ("llm", "parser"):
            idle.start(role)
        task = idle.add_task(tools=[{"tool_name": (tool := idle.add_tool(kind="caller"))}])
        idle.model.on(word := trigger(), proposal(tool))
        idle.wait_ready()
        run = idle.cli("chat", task, "--patience", "0", input=f"{word}\ny\n")
        assert run.returncode == 1
        assert re.search(r"Gave up .*no tools worker is running", run.stderr)


def test_an_unknown_task_is_named(stack):
    run = stack.cli("chat", "follow_up_emial", input="hello\n")
    assert run.returncode == 1
    assert "follow_up_emial" in run.stderr
    assert "Traceback" not in run.stderr


def test_a_person_pastes_cancels_retries_and_decides(stack, errand, user):
    word, cut, stopped, slow = trigger(), Gate(), Gate(), Gate()
    rule = stack.model.on(
        word,
        Reply("Wrong start ", cut, cut=True),
        question("Right start?"),
        Reply("<execution><title>Long</title><draft>It goes on ", stopped),
        Refusal.no_quota(),
        Reply("Thinking aloud ", slow, proposal(errand.tool, note=word)),
        question("What else?"),
    )
    user.see_prompt()
    user.type(f"\x1b[200~{word}\rsecond line\r\x1b[201~\r")
    user.see("Wrong start")
    cut.open()
    user.see("Ignore that reply")
    user.see("Right start?")
    assert rule.requests[0].last_user == f"{word}\nsecond line"

    user.see_prompt()
    user.type("pasted without\rbrackets\r")
    user.see("It goes on")
    user.process.send_signal(signal.SIGINT)
    user.see("not saved")
    wait_until(lambda: rule.requests[2].hung_up)
    assert rule.requests[2].last_user == "pasted without\nbrackets"

    user.see_prompt()
    user.type("/shortr\r")
    user.see("Did you mean")
    user.see_prompt()
    user.type("book it\r")
    user.see("/retry tries again")
    user.see_prompt()
    user.type("/retry\r")
    user.see("Thinking aloud")
    user.type("y\r")  # Typed before the call was shown.
    slow.open()
    user.see("Run it?")
    user.type("no\r")
    user.see("What else?")
    assert errand.calls(word) == []

    user.see_prompt()
    user.type("\x04")
    assert user.process.wait(60) == 0


def test_a_token_is_not_asked_to_decide_for_staff(stack):
    tool = stack.add_tool(kind="caller", approver="staff")
    stack.model.on(word := trigger(), proposal(tool))
    conversation = stack.conversation(stack.add_task(tools=[{"tool_name": tool}]))
    stack.say(conversation, word)
    token = stack.post(f"/v1/conversations/{conversation}/tokens")["token"]
    done = stack.cli("chat", "--resume", conversation, env={"ERRANDRY_API_KEY": token})
    assert "waits for staff" in done.stderr and "Run it" not in done.stdout + done.stderr


def test_with_no_task_the_assistant_over_all_the_others_opens(new_stack):
    with new_stack() as stack:
        stack.model.on(word := trigger(), question("Who was there?"))
        stack.model.on("Write a LinkedIn post about our launch", question("Who is it for?"))
        lines = ["Write a LinkedIn post about our launch", f"/task meeting_recap {word}", "/task meeting_recip Hi"]
        run = stack.cli("chat", input="\n".join(lines))
    assert "Tell me what you need" in run.stdout and "Who is it for?" in run.stdout and "Who was there?" in run.stdout
    assert re.findall(r"Task: (\w+)", run.stdout + run.stderr) == ["linkedin_post", "meeting_recap"]
    assert run.returncode == 1 and "Did you mean" in run.stderr
