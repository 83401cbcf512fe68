"""The versions of a conversation's draft."""

from fastapi import Response

from errandry import resources
from errandry.store import addressing, drafts
from errandry.tasks.footers import with_footer
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import DraftEdit, DraftRestore, Paged
from errandry_services.gateway.callers import Participant, Reader
from errandry_services.gateway.operations.messages import check_length
from errandry_services.gateway.routing import answer

router = routing.router("drafts")


@router.get("/conversations/{conversation_id}/drafts", response_model=resources.Page[resources.Draft])
async def list_drafts(caller: Reader, conversation_id: str, paging: Paged) -> Response:
    """Oldest first."""
    return answer(await drafts.versions(caller.gateway.db, caller.tenant, conversation_id, paging))


@router.post("/conversations/{conversation_id}/drafts", status_code=201, response_model=resources.Draft)
async def edit_draft(caller: Participant, conversation_id: str, body: DraftEdit) -> Response:
    """Stores an edit as the next version, which has no `data` and keeps the footer. 409 while a turn runs."""
    check_length(caller, body.text)
    db = caller.gateway.db
    conversation, task, *_ = await addressing.in_conversation(db, caller.tenant, conversation_id)
    text, by_token = with_footer(task.footer, body.text, conversation["language"]), caller.principal.is_token
    draft = await drafts.edit(
        db, caller.tenant, conversation_id, body.base_version, body.title, text, caller.idempotency, by_token=by_token
    )
    return answer(draft, 201)


@router.post("/conversations/{conversation_id}/drafts/restore", response_model=resources.Draft)
async def restore_draft(caller: Participant, conversation_id: str, body: DraftRestore) -> Response:
    """Copies an earlier version of the current task's draft as the next one, with its author, `data` and sources.

    The latest version stays as it is. 409 while a turn is queued or runs.
    """
    db, by_token = caller.gateway.db, caller.principal.is_token
    draft = await drafts.restore(
        db, caller.tenant, conversation_id, body.version, body.base_version, caller.idempotency, by_token=by_token
    )
    return answer(draft)
