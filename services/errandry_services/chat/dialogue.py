"""The chat's loop: read a line, send it or obey it, show the reply, and ask about each tool."""

import re

from errandry import events
from errandry.client import Client, Conflict, InvalidRequest, RateLimited
from errandry.errors import ErrandryError
from errandry.faults import did_you_mean
from errandry.resources import Accepted, Action, Approval, Conversation
from errandry_services.chat.keyboards import Keyboard
from errandry_services.chat.screen import Screen
from errandry_services.chat.watch import Watch
from errandry_services.terminal import literal

COMMANDS = {
    "draft": "Show the current draft",
    "retry": "Try the failed reply again",
    "new": "Start a new conversation on this task",
    "help": "Show this list",
    "quit": "Leave (also Ctrl-D)",
}
_COMMAND = re.compile(r"/([\w-]+)(?:\s+(.*))?", re.DOTALL)


class Dialogue:
    def __init__(self, client: Client, screen: Screen, keyboard: Keyboard, patience_s: float) -> None:
        self._client, self._screen, self._keyboard = client, screen, keyboard
        self._patience_s = None if keyboard.attended else patience_s
        self._failed_turn: str | None = None

    def hold(self, conversation: Conversation) -> None:
        """Returns at the end of input. With nobody at the keyboard, the first fault ends the chat."""
        self._enter(conversation)
        self._catch_up(conversation)
        while True:
            line = self._keyboard.message([f"/{name}" for name in self._actions | COMMANDS])
            if line is None or line in ("/quit", "/exit"):
                return
            try:
                self._obey(line)
            except (Conflict, InvalidRequest, RateLimited) as error:
                self._fault(error)

    def _enter(self, conversation: Conversation) -> None:
        self._conversation, self._failed_turn = conversation, None
        task = self._client.conversation_task(conversation.id)
        self._actions = {action.name: action for action in task.actions}
        self._screen.line(task.title, bold=True)
        keys = " /help lists the commands; Ctrl-D leaves." if self._keyboard.attended else ""
        self._screen.remark(f"Conversation {conversation.id}.{keys}", colour="bright_black")
        if not (conversation.draft or conversation.pending_approval or conversation.active_turn_id):
            said = [message.text for message in self._client.messages(conversation.id) if message.role == "assistant"]
            self._screen.line(said[-1] if said else conversation.greeting or task.description)

    def _catch_up(self, conversation: Conversation) -> None:
        """Whatever a resumed conversation was left in the middle of."""
        if conversation.draft:
            self._show_draft()
        if conversation.active_turn_id:
            self._follow(conversation.cursor, conversation.active_turn_id)
        elif conversation.pending_approval:
            self._follow(conversation.cursor, self._settle(conversation.pending_approval))

    def _obey(self, line: str) -> None:
        command = _COMMAND.fullmatch(line)
        match command and command[1]:
            case None:
                self._show(self._client.send(self._conversation.id, line))
            case name if command and name in self._actions:
                self._act(self._actions[name], command[2] or "")
            case "draft":
                self._show_draft()
            case "retry" if self._failed_turn:
                self._show(self._client.retry(self._failed_turn))
            case "retry":
                self._fault(ErrandryError("turn_not_failed", "The last reply did not fail."))
            case "new":
                self._enter(self._client.create_conversation(self._conversation.task, user=self._conversation.user))
            case "help":
                actions = {_usage(action)[1:]: action.label for action in self._actions.values()}
                for usage, meaning in (actions | COMMANDS).items():
                    self._screen.line(f"  /{usage:<24} {meaning}")
            case name:
                cure = did_you_mean(name, self._actions | COMMANDS) or " /help lists them."
                self._fault(ErrandryError("unknown_command", f"There is no command /{name}.{cure}"))

    def _act(self, action: Action, words: str) -> None:
        names = action.arguments
        values = [value.strip() for value in words.split("|", max(len(names) - 1, 0)) if value.strip()]
        if len(values) != len(names):
            self._fault(ErrandryError("invalid_action", f"Write it as: {_usage(action)}"))
            return
        arguments = dict(zip(names, values, strict=True))
        self._show(self._client.send(self._conversation.id, action=action.name, arguments=arguments or None))

    def _show(self, accepted: Accepted) -> None:
        if accepted.conversation_id != self._conversation.id:  # An action has handed the draft to another task.
            self._enter(self._client.conversation(accepted.conversation_id))
        self._follow(accepted.cursor, accepted.turn_id)

    def _follow(self, cursor: str, turn_id: str | None) -> None:
        """Shows a turn, and every turn that follows from its tool calls."""
        self._failed_turn = None
        while turn_id:
            approval_id = None
            watch = Watch(self._client, self._screen, self._patience_s)
            for event in watch.follow(self._conversation.id, cursor, turn_id):
                cursor = event.cursor
                match event:
                    case events.ApprovalRequested():
                        approval_id = event.approval_id
                    case events.TurnCancelled():
                        self._fault(ErrandryError("cancelled", "The reply was cancelled."))
                    case events.TurnFailed():
                        self._failed_turn = turn_id
                        cure = " /retry tries again." if self._keyboard.attended else ""
                        self._fault(ErrandryError(event.error.code, f"The reply failed. {event.error.detail}{cure}"))
            turn_id = self._settle(self._client.approval(approval_id)) if approval_id else None

    def _settle(self, approval: Approval) -> str | None:
        """Asks for consent if it is needed, and returns the turn that follows."""
        self._screen.line(f"Tool: {approval.tool}", bold=True, colour="magenta")
        for name, value in approval.arguments.items():
            self._screen.line(f"  {literal(name)[1:-1]}: {literal(value)}", colour="magenta")
        if approval.status != "pending":
            self._screen.remark(approval.reason or f"This call is already {approval.status}.")
            return approval.next_turn_id
        answer = self._keyboard.answer("Run it? [y/N, or say why not] ")
        if answer is None:
            self._screen.remark(f"Not run. To decide later: errandry chat --resume {approval.conversation_id}")
            return None
        try:
            if answer.lower() in ("y", "yes"):
                return self._client.decide(approval.id, "approve").next_turn_id
            reason = None if answer.lower() in ("", "n", "no") else answer
            denied = self._client.decide(approval.id, "deny", reason=reason)
        except Conflict as error:
            self._fault(error)
            return self._client.approval(approval.id).next_turn_id
        self._screen.line("Denied.", colour="magenta")
        return denied.next_turn_id

    def _show_draft(self) -> None:
        if draft := self._client.conversation(self._conversation.id).draft:
            self._screen.rule("Draft")
            if draft.title:
                self._screen.line(f"{draft.title}\n", bold=True)
            self._screen.line(draft.text)
            self._screen.rule(f"version {draft.version}")
        else:
            self._screen.remark("There is no draft yet.")

    def _fault(self, error: ErrandryError) -> None:
        if not self._keyboard.attended:
            raise error
        self._screen.remark(error.detail, colour="red")


def _usage(action: Action) -> str:
    return f"/{action.name} {' | '.join(name.upper() for name in action.arguments)}".rstrip()
