"""Brings what people did in a results file to the gateway: edited drafts, and rows that were left as they were."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from errandry.client import AsyncClient, Conflict, InvalidRequest, NotFound
from errandry.errors import ErrandryError
from errandry.runtime.concurrency import for_each
from errandry_services.batch.columns import comparable
from errandry_services.batch.journal import Journal
from errandry_services.batch.openings import Opening
from errandry_services.batch.report import Report
from errandry_services.batch.results import RowResult
from errandry_services.batch.returned import ReturnedRow


@dataclass(frozen=True)
class Edits:
    client: AsyncClient
    journal: Journal
    report: Report
    concurrency: int
    _unstored: dict[str | None, RowResult] = field(default_factory=dict)
    """By conversation, the edits that the gateway did not take."""

    async def take_up(self, rows: Sequence[ReturnedRow]) -> None:
        """Stores each edited draft as its conversation's next version."""
        known = self.journal.by_conversation()

        async def take(returned: ReturnedRow) -> None:
            result, number = returned.result, returned.row.number
            written = known.get(result.conversation_id)
            if not result.conversation_id or (written and _shows(result, written)):
                return
            try:
                await self._store(number, result.conversation_id, result)
            except NotFound:
                if written:
                    self._unstored[result.conversation_id] = replace(result, status=written.status)
            except (Conflict, InvalidRequest) as error:
                detail = f"The edited draft is only in this file. {error.detail}"
                self._unstored[result.conversation_id] = replace(result, status="edit_refused", error=detail)
                self.report.say(f"Row {number}, edit_refused: {detail}")

        await for_each(rows, take, self.concurrency)

    def kept_in(self, result: RowResult) -> RowResult:
        """An edit that could not be stored stays in the file, and the next run tries again."""
        edit = self._unstored.get(result.conversation_id)
        if edit is None:
            return result
        title, text = edit.draft_title or result.draft_title, edit.draft_text or result.draft_text
        result = replace(result, draft_title=title, draft_text=text, draft_version=edit.draft_version)
        return replace(result, draft_author="user", status=edit.status, error=edit.error)

    async def _store(self, number: int, conversation_id: str, result: RowResult) -> None:
        drafts = [draft async for draft in self.client.drafts(conversation_id)]
        # A cell that equals a later version is an edit that was taken up before.
        since = [draft for draft in drafts if draft.version >= (result.draft_version or 0)]
        title = _edited(result.draft_title, [draft.title for draft in since])
        text = _edited(result.draft_text, [draft.text for draft in since])
        latest = drafts[-1] if drafts else None
        if not (text or (title and latest)):
            return
        text = text or drafts[-1].text
        base = latest.version if latest else 0
        stored = await self.client.edit_draft(conversation_id, text, base_version=base, title=title)
        words = f"Row {number}: the edited draft is now version {stored.version}."
        if base > (result.draft_version or 0):
            words += f" Version {base} may have other changes, and stays in conversation {conversation_id}."
        if latest and latest.data:
            words += " An edited draft has no data, so those cells are now empty."
        self.report.say(words)

    async def adopt(self, task: str, rows: Sequence[tuple[Opening, RowResult]], tools: Collection[str]) -> None:
        """Gives each row that nobody mended the conversation that it had, so that it is not done twice."""
        named = {None, *(result.conversation_id for _, result in rows)}
        redone: list[int] = []

        async def take(pair: tuple[Opening, RowResult]) -> None:
            opening, result = pair
            recorded = self.journal.result(opening)
            # A conversation that the file does not name was started by a later run than the one that wrote it.
            if recorded.conversation_id not in named or result.conversation_id in (None, recorded.conversation_id):
                return
            try:
                conversation = await self.client.conversation(str(result.conversation_id))
            except NotFound:
                if result.final:
                    self.journal.record(opening.key, result)
                    self.report.say(f"Row {opening.row.number} stays as it is. Its conversation no longer exists.")
                return
            if conversation.task != task:
                fix = f"To run {task} on them, remove the column conversation_id."
                raise ErrandryError("invalid_batch", f"These are results of the task {conversation.task}. {fix}")
            hashed = conversation.metadata.get("cells")
            mended = hashed != opening.cells_hash if hashed else not result.final
            if not mended and conversation.task_version == self.journal.task_version:
                done = result.final and conversation.draft
                adopted = result if done else RowResult("unfinished", conversation_id=conversation.id)
                self.journal.record(opening.key, adopted.updated(conversation))
            elif conversation.draft and not recorded.final:
                redone.append(opening.row.number)

        await for_each(rows, take, self.concurrency)
        if redone:
            numbers = ", ".join(map(str, sorted(redone)[:10])) + (" and more" if redone[10:] else "")
            changed = f"Row(s) {numbers} had a draft, but their inputs or the task changed."
            if tools:
                fix = "Clear their conversation_id to do so, or leave out --approve."
                raise ErrandryError("row_changed", f"{changed} Redoing them would run their tools again. {fix}")
            self.report.say(f"{changed} They are redone.")


def _edited(cell: str | None, versions: Sequence[str | None]) -> str | None:
    """The cell, if no version has its text. An emptied cell is no edit."""
    return cell if cell and comparable(cell) not in map(comparable, versions) else None


def _shows(found: RowResult, written: RowResult) -> bool:
    return not (_edited(found.draft_title, [written.draft_title]) or _edited(found.draft_text, [written.draft_text]))
