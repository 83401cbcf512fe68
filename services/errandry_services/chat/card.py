"""A proposed tool call, as its approver must see it."""

from errandry.resources import Approval
from errandry_services.chat.screen import Screen
from errandry_services.terminal import literal, one_line

_APPROVERS = {"user": "the user approves", "staff": "staff approve", "operator": "the operator has waived consent"}


def show_card(screen: Screen, approval: Approval) -> None:
    if approval.approver == "staff" and approval.explanation:  # Otherwise the assistant's message shows it.
        screen.line(f"For staff: {one_line(approval.explanation)}", colour="magenta")
    screen.line(
        f"Tool: {approval.tool} ({_APPROVERS.get(approval.approver, approval.approver)})", bold=True, colour="magenta"
    )
    for name in approval.arguments | approval.proposed_arguments:
        value, proposed = (
            literal(given[name]) if name in given else "not set"
            for given in (approval.arguments, approval.proposed_arguments)
        )
        note = " (fixed)" if name in approval.bound else f" (proposed: {proposed})" if proposed != value else ""
        screen.line(f"  {literal(name)[1:-1]}: {value}{note}", colour="magenta")
    if approval.status != "pending":
        screen.notice(" ".join(filter(None, [f"This call's status is {approval.status}.", *_decision(approval)])))


def _decision(approval: Approval) -> list[str | None]:
    if not approval.decided_by:
        return [approval.reason or approval.result]
    credential = f" (credential: {approval.credential})" if approval.credential else ""
    return [f"Decided by {one_line(approval.decided_by)}{credential}.", approval.reason]
