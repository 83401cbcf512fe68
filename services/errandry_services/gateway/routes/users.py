"""A user's data: export it, erase it, and read what erasures have kept."""

from collections.abc import AsyncGenerator
from typing import Literal

from fastapi import Response
from starlette.convertors import PathConvertor, register_url_convertor

from errandry import resources
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.store import conversations, erasures, exports
from errandry.store.pages import Paging
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import Dated, Id, Identifier, Paged
from errandry_services.gateway.callers import Admin, Backend, Caller
from errandry_services.gateway.operations.deletions import Deletion
from errandry_services.gateway.routing import answer
from errandry_services.gateway.sse import JsonLines, one_line


class _AnyText(PathConvertor):
    """Starlette's `path` stops at a line break, and so would take one user's id for another's."""

    regex = "(?s:.*)"


register_url_convertor("any_text", _AnyText())

router = routing.router("users")


@router.get("/users/export", response_class=JsonLines, responses={200: {"model": resources.ExportLine}})
async def export_user(caller: Admin, user_id: Identifier) -> Response:
    """All that is stored in this user's conversations, prompts included, as JSON Lines. The last has the type `end`."""
    return JsonLines(_export(caller, user_id))


@router.delete("/users/{user_id:any_text}", response_model=resources.Deleted)
async def delete_user(caller: Backend, user_id: str) -> Response:
    """Deletes every conversation and schedule that has this `user.id`, and keeps a record that does not name them."""
    db, deletion, deleted = caller.gateway.db, Deletion(caller, "user"), 0
    await deletion.delete_schedules(user_id)
    while found := (await conversations.find(db, caller.tenant, {"user_id": user_id}, Paging()))["items"]:
        deleted += await deletion.delete(conversation["id"] for conversation in found)
    return answer({"deleted": deleted, "erasure_id": deletion.erasure.id})


@router.delete("/users", response_model=resources.Deleted)
async def delete_user_by_query(caller: Backend, user_id: Identifier) -> Response:
    """The same deletion, for any id. In a path, a proxy may turn the id `a/../b` into another user's."""
    return await delete_user(caller, user_id)


@router.get("/erasures", response_model=resources.Page[resources.Erasure])
async def list_erasures(
    caller: Backend, paging: Paged, days: Dated, cause: Literal["user", "conversation", "retention"] | None = None
) -> Response:
    """Each erasure of a user, and each deletion of a conversation that had approvals. Newest first."""
    return answer(await erasures.find(caller.gateway.db, caller.tenant, {"cause": cause}, paging, days))


@router.get("/erasures/approvals", response_model=resources.Page[resources.ErasedApproval])
async def list_erased_approvals(
    caller: Backend, paging: Paged, days: Dated, erasure_id: Id | None = None, tool: str | None = None
) -> Response:
    """What is kept of deleted conversations' approvals. Newest first."""
    filters = {"erasure_id": erasure_id, "tool": tool}
    return answer(await erasures.find_approvals(caller.gateway.db, caller.tenant, filters, paging, days))


async def _export(caller: Caller, user_id: str) -> AsyncGenerator[bytes, None]:
    count = 0
    async for lines in exports.user_data(caller.gateway.db, caller.tenant, user_id):
        count += len(lines)
        yield (chunk := b"".join(map(_encoded, lines)))
        await caller.share.wait_for_bytes(len(chunk))
    yield _encoded({"type": "end", "conversation_id": None, "data": {"lines": count}})


def _encoded(line: Json) -> bytes:
    return one_line(jsontext.dumps(line)) + b"\n"
