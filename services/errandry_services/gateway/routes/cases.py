"""A task's saved cases, and their runs."""

from typing import Annotated, Any, Self

from fastapi import Path, Response
from pydantic import Field, StrictInt, model_validator

from errandry import resources
from errandry.evaluation import saved
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.store import case_runs, cases
from errandry.tasks.stored import version_row
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import Body, Id, Paged
from errandry_services.gateway.callers import Author, Caller
from errandry_services.gateway.folder_cases import folder_cases
from errandry_services.gateway.operations.cases import case_of
from errandry_services.gateway.operations.conversations import current_task
from errandry_services.gateway.operations.trials import check_scope_unless_trial, unpublished_task
from errandry_services.gateway.routing import answer
from errandry_services.gateway.sse import JsonLines, one_line

TaskName = Annotated[str, Path(max_length=100, description="The task need not be published.")]
CaseName = Annotated[str, Field(min_length=1, max_length=200)]

router = routing.router("cases")


class _WrittenCase(Body):
    text: str | None = Field(None, description="A file of cases that holds one, in YAML or JSON.")
    content: dict[str, Any] | None = Field(None, description="The case itself, in place of `text`.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = [name for name in ("turn_id", "text", "content") if name in type(self).model_fields]
        if sum(getattr(self, name) is not None for name in sources) != 1:
            raise ValueError(f"needs exactly one of: {', '.join(sources)}.")
        return self


class NewCase(_WrittenCase):
    turn_id: Id | None = Field(None, description="In place of `text`. The case expects what this turn did.")


class CaseUpdate(_WrittenCase):
    base_revision: StrictInt = Field(ge=1, lt=2**31, description="The `revision` that was edited.")


class NewCaseRun(Body):
    text: str | None = Field(None, description="A task file's text, to run in place of the published task.")
    cases: list[CaseName] | None = Field(None, min_length=1, max_length=400, description="Their names. Default: all.")


@router.get("/tasks/{name}/cases", response_model=resources.Cases)
async def list_cases(caller: Author, name: TaskName) -> Response:
    """The tenant `default` also gets the cases of the tasks folder, but for those whose names it has used itself."""
    response = answer(await _listed(caller, name))
    await caller.share.wait_for_bytes(len(response.body))
    return response


@router.get("/tasks/{name}/cases/export", response_class=JsonLines, responses={200: {"model": resources.CaseContent}})
async def export_cases(caller: Author, name: TaskName) -> Response:
    """The same cases, one a line. Saved as `NAME.jsonl`, it is a file that `errandry eval` reads."""
    items = (await _listed(caller, name))["items"]
    lines = b"".join(one_line(jsontext.dumps(item["content"])) + b"\n" for item in items)
    await caller.share.wait_for_bytes(len(lines))
    return Response(lines, media_type=JsonLines.media_type)


@router.post("/tasks/{name}/cases", status_code=201, response_model=resources.Case)
async def create_case(caller: Author, name: TaskName, body: NewCase) -> Response:
    """Only a run tells whether the case fits the task. A turn that is not a trial's also needs the scope `use`.

    A case that quotes a user is in that user's export, and is deleted with its conversation, also by retention.
    """
    db, conversation_id = caller.gateway.db, None
    if body.turn_id:
        await check_scope_unless_trial(caller, body.turn_id, "use")
        recorded = await case_of(caller, body.turn_id)
        conversation_id = recorded["x-turn"]["conversation_id"]
        case = await caller.share.in_child(saved.from_content, recorded)
    else:
        case = await _checked(caller, body)
    case_id = await cases.add(db, caller.tenant, name, case._asdict(), conversation_id, caller.idempotency)
    return answer(await cases.read(db, caller.tenant, case_id), 201)


@router.get("/cases/{case_id}", response_model=resources.Case)
async def get_case(caller: Author, case_id: str) -> Response:
    """One saved case."""
    return answer(await cases.read(caller.gateway.db, caller.tenant, case_id))


@router.patch("/cases/{case_id}", response_model=resources.Case)
async def update_case(caller: Author, case_id: str, body: CaseUpdate) -> Response:
    """Replaces the whole case. 409 if somebody has changed it since `base_revision`."""
    db, case = caller.gateway.db, await _checked(caller, body)
    await cases.update(db, caller.tenant, case_id, body.base_revision, case._asdict(), caller.idempotency)
    return answer(await cases.read(db, caller.tenant, case_id))


@router.delete("/cases/{case_id}", status_code=204)
async def delete_case(caller: Author, case_id: str) -> Response:
    """Its results go with it."""
    await cases.delete(caller.gateway.db, caller.tenant, case_id)
    return Response(status_code=204)


@router.post("/tasks/{name}/case-runs", status_code=202, response_model=resources.CaseRun)
async def start_case_run(caller: Author, name: TaskName, body: NewCaseRun) -> Response:
    """The llm workers run the cases one by one, while no turn waits. No tool is run. The tokens count as usage."""
    db = caller.gateway.db
    task, own, is_published = await (
        current_task(caller, name) if body.text is None else unpublished_task(caller, body.text)
    )
    version = {"version": task.version} if is_published else version_row(task)
    in_folder = (await folder_cases(caller, name)).contents
    run_id = await case_runs.start(db, caller.tenant, name, version, own, in_folder, body.cases, caller.idempotency)
    return answer(await case_runs.read(db, caller.tenant, run_id), 202)


@router.get("/tasks/{name}/case-runs", response_model=resources.Page[resources.CaseRun])
async def list_case_runs(caller: Author, name: TaskName, paging: Paged) -> Response:
    """The last 10, newest first. Each is kept for 30 days."""
    return answer(await case_runs.find(caller.gateway.db, caller.tenant, name, paging))


@router.get("/case-runs/{case_run_id}", response_model=resources.CaseRun)
async def get_case_run(caller: Author, case_run_id: str) -> Response:
    """Its counts grow case by case."""
    return answer(await case_runs.read(caller.gateway.db, caller.tenant, case_run_id))


@router.get("/case-runs/{case_run_id}/results", response_model=resources.Page[resources.CaseResult])
async def list_case_results(caller: Author, case_run_id: str, paging: Paged) -> Response:
    """One for each of its cases, in the order in which they are run."""
    await case_runs.read(caller.gateway.db, caller.tenant, case_run_id)
    return answer(await case_runs.results(caller.gateway.db, case_run_id, paging))


@router.post("/case-runs/{case_run_id}/cancel", response_model=resources.CaseRun)
async def cancel_case_run(caller: Author, case_run_id: str) -> Response:
    """Closes the model call, and keeps the results so far. A run that has ended stays as it is."""
    await case_runs.cancel(caller.gateway.db, caller.tenant, case_run_id, caller.idempotency)
    caller.gateway.bus.stop_turn(case_run_id)
    return answer(await case_runs.read(caller.gateway.db, caller.tenant, case_run_id))


async def _checked(caller: Caller, body: _WrittenCase) -> saved.SavedCase:
    if body.content is None:
        return await caller.share.in_child(saved.from_text, body.text)
    return await caller.share.in_child(saved.from_content, body.content)


async def _listed(caller: Caller, task: str) -> Json:
    own, in_folder = await cases.of_task(caller.gateway.db, caller.tenant, task), await folder_cases(caller, task)
    names, unsaved = {case["name"] for case in own}, dict.fromkeys(resources.Case.model_fields)
    others = [unsaved | {"task": task, "name": each["id"], "content": each} for each in in_folder.contents]
    return {"items": own + [case for case in others if case["name"] not in names], "folder_error": in_folder.error}
