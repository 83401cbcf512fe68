"""One run of a batch: read the file, take up what people changed, run the rows, and write the results."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from errandry.client import AsyncClient
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean
from errandry.resources import TaskSummary
from errandry.tasks.model import Task
from errandry_services.batch.edits import Edits
from errandry_services.batch.journal import Journal, open_journal
from errandry_services.batch.openings import Opening, known_columns, openings
from errandry_services.batch.output import check_writable, digest, keep_copy
from errandry_services.batch.report import Report
from errandry_services.batch.results import RowResult, write_results
from errandry_services.batch.returned import ReturnedRow, returned_rows
from errandry_services.batch.rows import Row, Table, read_table
from errandry_services.batch.run import BatchRun


@dataclass(frozen=True)
class Batch:
    task: str
    file: Path
    output: Path
    sheet: str | None
    encoding: str | None
    concurrency: int
    approved_tools: Collection[str]
    restart: bool
    report: Report = field(default_factory=Report)

    async def run(self, client: AsyncClient) -> bool:
        """Whether every row is done."""
        task = await client.task(self.task)
        for tool in set(self.approved_tools) - set(task.tools):
            fix = did_you_mean(tool, task.tools) or " Leave it out of --approve."
            raise ErrandryError("unknown_tool", f"The task {self.task} has no tool {tool}.{fix}")
        check_writable(self.output)
        found = digest(self.output)
        table, returned = self._read_input(task)
        in_place = self.output.resolve() == self.file.resolve()
        if in_place and not returned:
            raise ErrandryError("output_exists", f"{self.output} is the input, and no results file. Change --output.")
        if not (await client.status()).ready:
            self.report.waiting("The system is not ready: see `errandry doctor`.")
        work = list(openings(task, table.rows))
        with open_journal(self.output, task.version, self.restart, in_place) as journal:
            edits = Edits(client, journal, self.report, self.concurrency)
            earlier = returned if in_place else self._read_output()
            if returned and not self.restart:
                pairs = [(opening, each.result) for opening, each in zip(work, returned, strict=True)]
                await edits.adopt(task.name, pairs, self.approved_tools)
            await edits.take_up(earlier)
            if not in_place:
                await edits.take_up(returned)
            self._announce(journal, work)
            try:
                with self.report.bar(len(work)):
                    run = BatchRun(client, task.name, journal, self.approved_tools, self.report)
                    await run.all(work, self.concurrency)
            finally:
                results = [(opening.row, edits.kept_in(journal.result(opening))) for opening in work]
                self._make_way(found, journal, earlier, results)
                write_results(self.output, results, table.delimiter, Task.model_validate(task.document))
                journal.record_written(digest(self.output))
                counts = Counter(result.status for _, result in results).most_common()
                self.report.say(f"Wrote {self.output}: {', '.join(f'{count} {status}' for status, count in counts)}.")
        return all(result.final for _, result in results)

    def _read_input(self, task: TaskSummary) -> tuple[Table, list[ReturnedRow]]:
        table = read_table(self.file, {*known_columns(task), "conversation_id"}, self.encoding, self.sheet)
        if returned := returned_rows(table):
            table = replace(table, rows=[each.row for each in returned])
            self.report.say(f"{self.file} is a results file. Its inputs are the columns to the left of status.")
        self.report.table(table)
        if notes := dict.fromkeys(name for each in returned for name in each.notes):
            self.report.say(f"Left out, since they are to the right of status: {', '.join(notes)}")
        return table, returned

    def _read_output(self) -> list[ReturnedRow]:
        if not self.output.exists():
            return []
        try:
            rows = returned_rows(read_table(self.output, ["conversation_id"]))
            problem = "It lacks the column status, draft_text or conversation_id."
        except ErrandryError as error:
            rows, problem = [], error.detail
        if not rows:
            self.report.say(f"No edits can be taken up from {self.output}. {problem}")
        return rows

    def _announce(self, journal: Journal, work: Sequence[Opening]) -> None:
        if done := sum(journal.result(opening).final for opening in work):
            self.report.say(f"{done} row(s) were done by an earlier run.")
        if outdated := sum(map(journal.is_outdated, work)):
            if self.approved_tools:
                detail = f"The task was edited, and redoing {outdated} row(s) would run their tools again."
                raise ErrandryError("task_changed", f"{detail} Pass --restart to do so, or leave out --approve.")
            self.report.say(f"{outdated} row(s) are redone, since the task was edited.")

    def _make_way(
        self,
        found: str | None,
        journal: Journal,
        earlier: Sequence[ReturnedRow],
        results: Sequence[tuple[Row, RowResult]],
    ) -> None:
        """Sees to it that replacing the results file, whose digest was `found` at the start, loses nobody's work."""
        check_writable(self.output)
        if (now := digest(self.output)) is None:
            return
        if now != found:
            detail = f"{self.output} was changed during the run, and is left as it is. Run the command again."
            raise ErrandryError("output_changed", detail)
        # Rows that were mended in this file are in no other, so a run of the first input would drop them.
        current = journal.by_conversation()
        valued = {
            result.conversation_id
            for result in (each.result for each in earlier)
            if result.draft_author == "user" or (result.final and result.conversation_id in current)
        }
        if now != journal.written:
            self.report.say(f"{self.output} may hold your changes. That file is kept as {keep_copy(self.output)}.")
        elif valued - {result.conversation_id for _, result in results}:
            self.report.say(
                f"Some drafts in {self.output} are replaced. That file is kept as {keep_copy(self.output)}."
            )
