"""The chat's loop: read a line, send it or run it as a command, show the reply, and ask about each tool."""

import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from errandry import events
from errandry.client import Client, Conflict, InvalidRequest, RateLimited
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean
from errandry.resources import Accepted, Action, Approval, Conversation, File
from errandry_services.chat.card import show_card
from errandry_services.chat.input import LineSource
from errandry_services.chat.paths import paths_in
from errandry_services.chat.screen import Screen
from errandry_services.chat.watch import TurnWatcher, WaitsForStaffError
from errandry_services.terminal import literal, one_line

COMMANDS = {
    "attach": "With PATH: add that file to the next message",
    "detach": "Drop the files that are not sent yet",
    "draft": "Show the current draft",
    "facts": "Show the facts collected so far",
    "retry": "Try the failed reply again",
    "new": "Start a new conversation on this task",
    "help": "Show this list",
    "quit": "Leave (also Ctrl-D)",
}
_FOR_ASSISTANTS = {"task": "List the tasks. With NAME and a message, send that to the task"}
_BEHIND_STAFF = "Your message is answered after this call, which is for staff to decide."
_COMMAND = re.compile(r"/([\w-]+)(?:\s+(.*))?", re.DOTALL)
_YES, _NO = ("y", "yes"), ("", "n", "no")


class Dialogue:
    def __init__(self, client: Client, screen: Screen, lines: LineSource, timeout_s: float) -> None:
        self._client, self._screen, self._lines = client, screen, lines
        self._timeout_s = None if lines.interactive else timeout_s
        self._failed_turn: str | None = None
        self._turns: deque[tuple[str, str]] = deque()
        """The turns still to be shown, each as the cursor to read from and the turn's id."""
        self._undecided: tuple[str, str] | None = None
        """The cursor and the id of a staff approval that was left undecided."""
        self._attached: list[File] = []
        """The uploads that go with the next message."""
        self._turn_with_files: str | None = None

    def run(self, conversation: Conversation, attach: Sequence[Path]) -> None:
        """Returns at the end of input. From a pipe, the first error ends the chat."""
        self._enter(conversation)
        self._catch_up(conversation)
        self._attach(attach)
        while True:
            commands = [f"/{name}" for name in self._actions | self._commands]
            line = self._lines.message(commands, may_be_empty=bool(self._attached))
            if line is None and self._attached and not self._lines.interactive:
                line = ""
            if line is None or line in ("/quit", "/exit"):
                return
            try:
                self._handle_line(line)
            except (Conflict, InvalidRequest, RateLimited) as error:
                self._report_error(error)

    def _enter(self, conversation: Conversation) -> None:
        self._conversation, self._failed_turn = conversation, None
        self._turns, self._undecided = deque(), None
        task = self._client.conversation_task(conversation.id)
        self._actions = {action.name: action for action in task.actions}
        self._tasks = task.tasks
        self._commands = (_FOR_ASSISTANTS if task.tasks else {}) | COMMANDS
        self._screen.line(task.title, bold=True)
        keys = " /help lists the commands; Ctrl-D leaves." if self._lines.interactive else ""
        self._screen.notice(f"Conversation {conversation.id}.{keys}", colour="bright_black")
        if not (conversation.draft or conversation.pending_approval or conversation.active_turn_id):
            said = [message.text for message in self._client.messages(conversation.id) if message.role == "assistant"]
            self._screen.line(said[-1] if said else conversation.greeting or task.description)

    def _catch_up(self, conversation: Conversation) -> None:
        """Shows a resumed conversation's draft, pending approval and unfinished turns."""
        if conversation.draft:
            self._show_draft()
        if active := conversation.active_turn_id:
            queued = [turn.id for turn in self._client.turns(status="queued", conversation_id=conversation.id)]
            self._turns.extend((conversation.cursor, turn_id) for turn_id in dict.fromkeys([active, *queued[::-1]]))
        pending = conversation.pending_approval
        if not pending or self._handle_approval(conversation.cursor, pending.id):
            self._follow()

    def _handle_line(self, line: str) -> None:
        command = _COMMAND.fullmatch(line)
        match command and command[1]:
            case None:
                self._send(line)
            case name if command and name in self._actions:
                self._act(self._actions[name], command[2] or "")
            case "task" if command and self._tasks:
                self._use_task(command[2] or "")
            case "attach" if command and command[2]:
                self._attach(paths_in(command[2]))
            case "attach":
                self._report_error(ErrandryError("invalid_request", "Write it as: /attach PATH"))
            case "detach":
                while self._attached:
                    self._client.delete_file(self._attached.pop().id)
                self._screen.notice("No file is attached now.")
            case "draft":
                self._show_draft()
            case "facts":
                self._show_facts()
            case "retry" if self._failed_turn:
                self._show(self._client.retry(self._failed_turn))
            case "retry":
                self._report_error(ErrandryError("turn_not_failed", "The last reply did not fail."))
            case "new":
                self._enter(self._client.create_conversation(self._conversation.task, user=self._conversation.user))
            case "help":
                actions = {_usage(action)[1:]: action.label for action in self._actions.values()}
                for usage, meaning in (actions | self._commands).items():
                    self._screen.line(f"  /{usage:<24} {meaning}")
            case name:
                fix = did_you_mean(name, self._actions | self._commands) or " /help lists them."
                self._report_error(ErrandryError("unknown_command", f"There is no command /{name}.{fix}"))

    def _attach(self, paths: Sequence[Path]) -> None:
        for path in paths:
            self._screen.status(f"Uploading {path.name}")
            try:
                self._attached.append(file := self._client.upload_file(path))
            except ErrandryError as error:
                cause = error.detail.removeprefix(f"{path}: ")
                self._report_error(ErrandryError(error.code, f"{path} is not attached: {cause}"))
                continue
            how = " Write your message, or press Enter to send it alone." if self._lines.interactive else ""
            self._screen.notice(f"Attached {one_line(file.name)}.{how}", colour="bright_black")

    def _send(self, text: str, use_task: str | None = None) -> None:
        accepted = self._client.send(self._conversation.id, text or None, attachments=self._attached, use_task=use_task)
        if self._attached:
            self._attached, self._turn_with_files = [], accepted.turn_id
        self._show(accepted)

    def _use_task(self, words: str) -> None:
        name = max((name for name in self._tasks if f"{words} ".startswith(f"{name} ")), key=len, default=None)
        if not words:
            self._screen.line("\n".join(f"  {name}" for name in self._tasks))
        elif name and ((text := words.removeprefix(name).strip()) or self._attached):
            self._send(text, use_task=name)
        else:
            fix = "" if name else did_you_mean(words.split()[0], self._tasks)
            self._report_error(ErrandryError("unknown_task", f"Write it as: /task NAME MESSAGE.{fix or ''}"))

    def _act(self, action: Action, words: str) -> None:
        names = action.arguments
        values = [value.strip() for value in words.split("|", max(len(names) - 1, 0)) if value.strip()]
        if len(values) != len(names):
            self._report_error(ErrandryError("invalid_action", f"Write it as: {_usage(action)}"))
            return
        arguments = dict(zip(names, values, strict=True))
        self._show(self._client.send(self._conversation.id, action=action.name, arguments=arguments or None))

    def _show(self, accepted: Accepted) -> None:
        if accepted.conversation_id != self._conversation.id:  # An action has handed the draft to another task.
            self._enter(self._client.conversation(accepted.conversation_id))
        if accepted.turn_id is None:
            self._screen.notice("The assistant is paused. Your message is stored for a colleague.")
            return
        self._turns.append((accepted.cursor, accepted.turn_id))
        if self._undecided:
            self._screen.notice(_BEHIND_STAFF)
        if not self._undecided or self._handle_approval(*self._undecided):
            self._follow()

    def _follow(self) -> None:
        """Shows the waiting turns, and those that follow from their tool calls, until a call is left undecided."""
        while self._turns:
            self._failed_turn = None
            cursor, turn_id = self._turns[0]
            try:
                cursor, approval_id = self._watch(cursor, turn_id)
            except WaitsForStaffError as waiting:
                # A pipe's next line was written as a message, and must not decide a call that it has not seen.
                if not self._lines.interactive:
                    raise
                self._screen.notice(_BEHIND_STAFF)
                approval_id = waiting.approval_id
            else:
                self._turns.popleft()
            if approval_id and not self._handle_approval(cursor, approval_id):
                return

    def _watch(self, cursor: str, turn_id: str) -> tuple[str, str | None]:
        """Shows one turn. Returns the cursor at its end, and the approval that it asked for."""
        approval_id = None
        watch = TurnWatcher(self._client, self._screen, self._timeout_s, turn_id == self._turn_with_files)
        for event in watch.follow(self._conversation.id, cursor, turn_id):
            cursor = event.cursor
            match event:
                case events.ApprovalRequested():
                    approval_id = event.approval_id
                case events.TaskSwitched(to=str()):
                    self._actions = {
                        each.name: each for each in self._client.conversation_task(event.conversation_id).actions
                    }
                case events.TurnCancelled():
                    self._report_error(ErrandryError("cancelled", "The reply was cancelled."))
                case events.TurnFailed():
                    self._failed_turn = turn_id
                    fix = " /retry tries again." if self._lines.interactive else ""
                    self._report_error(ErrandryError(event.error.code, f"The reply failed. {event.error.detail}{fix}"))
        return cursor, approval_id

    def _handle_approval(self, cursor: str, approval_id: str) -> bool:
        """Asks for a decision, and queues the follow-up turn first. Returns False if the call is left undecided."""
        approval = self._ask_consent(self._client.approval(approval_id))
        is_pending = approval.status == "pending"
        self._undecided = (
            (cursor, approval_id) if is_pending and approval.approver == "staff" and not approval.background else None
        )
        if approval.next_turn_id and all(approval.next_turn_id != turn_id for _, turn_id in self._turns):
            self._turns.appendleft((cursor, approval.next_turn_id))
        return not is_pending

    def _ask_consent(self, approval: Approval) -> Approval:
        """Asks for consent if it is needed, and returns the approval as it is then."""
        if not approval.tool:  # A token is not shown a call that is not its user's to decide.
            if approval.status == "pending":
                self._screen.notice("This waits for staff to decide.")
            return approval
        show_card(self._screen, approval)
        if approval.status != "pending":
            return approval
        answer = self._answer_to("Run it as staff?" if approval.approver == "staff" else "Run it?")
        if answer is None:
            self._screen.notice(f"Not run. To decide later: errandry chat --resume {approval.conversation_id}")
            return approval
        try:
            if answer.lower() in _YES:
                return self._client.decide(approval.id, "approve")
            reason = None if answer.lower() in _NO else answer
            denied = self._client.decide(approval.id, "deny", reason=reason)
        except Conflict as error:
            self._report_error(error)
            return self._client.approval(approval.id)
        self._screen.line("Denied.", colour="magenta")
        return denied

    def _answer_to(self, question: str) -> str | None:
        """A person is asked again after a lone word, which may be a typing error, or yes in another language."""
        answer = self._lines.answer(f"{question} [y/N, or say why not] ")
        if answer and self._lines.interactive and len(answer.split()) == 1 and answer.lower() not in _YES + _NO:
            again = self._lines.answer("Type y to run it, or press Enter to refuse for that reason: ")
            return answer if again == "" else again
        return answer

    def _show_draft(self) -> None:
        if draft := self._client.conversation(self._conversation.id).draft:
            self._screen.rule("Draft")
            if draft.title:
                self._screen.line(f"{draft.title}\n", bold=True)
            self._screen.line(draft.text)
            self._screen.rule(f"version {draft.version}")
            if draft.data is not None:
                self._screen.line(f"Data: {literal(draft.data)}")
        else:
            self._screen.notice("There is no draft yet.")

    def _show_facts(self) -> None:
        facts = self._client.conversation(self._conversation.id).facts
        for name, value in facts.items():
            self._screen.line(f"{name}: {literal(value)}")
        if not facts:
            self._screen.notice("There are no facts to show.")

    def _report_error(self, error: ErrandryError) -> None:
        if not self._lines.interactive:
            raise error
        self._screen.notice(error.detail, colour="red")


def _usage(action: Action) -> str:
    return f"/{action.name} {' | '.join(name.upper() for name in action.arguments)}".rstrip()
