"""Who may decide a proposed call, and what they may change in it."""

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import quoted
from errandry.formats.jsontext import Json
from errandry.formats.schemas import argument_diagnostic, same_json
from errandry.store import approvals, keys
from errandry_services.gateway.bodies import Decision
from errandry_services.gateway.callers import Caller


async def read_approval(caller: Caller, approval_id: str) -> Json:
    approval = await approvals.read(caller.gateway.db, caller.tenant, approval_id)
    caller.check_conversation(approval["conversation_id"], "approval_not_found")
    return approval


async def decide(caller: Caller, approval_id: str, body: Decision, through: str | None = None) -> Json:
    """`through` is recorded as the credential, where the key only relays what the user has answered."""
    approval, principal, approve = (
        await read_approval(caller, approval_id),
        caller.principal,
        body.decision == "approve",
    )
    if principal.is_token and approval["approver"] != "user":
        raise ErrandryError("forbidden", "This call is not the user's to decide. Staff decide it, with a key.")
    arguments = _edited(caller, approval, body.arguments) if approve and body.arguments is not None else None
    by = principal.name if principal.is_token else body.decided_by or principal.credential
    credential = keys.Credential(through or principal.credential, principal.key_id, principal.key_name)
    decision = approvals.DecisionRecord(approve, by, credential, arguments, body.reason, body.remember)
    return await approvals.decide(caller.gateway.db, caller.tenant, approval_id, decision, caller.idempotency)


def _edited(caller: Caller, approval: Json, given: Json) -> Json:
    """The arguments to run, without the bound ones."""
    proposed, bound, is_token = approval["proposed_arguments"], approval["bound"], caller.principal.is_token
    for name in bound:
        # A key may send the value back as it read it. A token must not learn whether it has guessed it.
        if name in given and (is_token or not same_json(given[name], proposed.get(name))):
            detail = f"Errandry fills in {quoted(name)}, and nobody may change it. Leave it out of `arguments`."
            raise ErrandryError("forbidden", detail)
    arguments = {name: value for name, value in given.items() if name not in bound}
    for name in sorted({*proposed, *arguments} - {*bound, *approval["editable"]}) if is_token else ():
        if not (name in proposed and name in arguments and same_json(arguments[name], proposed[name])):
            fix = "Send it as it was proposed, or deny the call. A tool lists what a user may change in `editable`."
            raise ErrandryError("forbidden", f"A token may not change, add or leave out {quoted(name)}. {fix}")
        arguments[name] = proposed[name]
    if approval["status"] == "pending" and (diagnostic := argument_diagnostic(approval["parameters"], arguments)):
        detail = f"The arguments are not valid: {diagnostic}. The approval is still pending."
        raise ErrandryError("invalid_arguments", detail)
    return arguments
