"""What a turn reads does not grow with its thread."""

import psycopg
import pytest

from errandry.store import Database, catalog, conversations
from errandry.tasks.inheritance import Resolved, Source
from errandry.tasks.loading import parse_task
from errandry.tasks.stored import task_rows
from tests.support.long_threads import add_past, rows_read


@pytest.mark.parametrize("fields", [{}, {"summarize": True, "max_history_entries": 4}])
async def test_no_statement_of_a_turn_reads_more_after_5000_messages(database_url, fields):
    document = {"name_for_system": "note", "definition_for_system": "A note", "final_instruction": "Write it"}
    task = parse_task(document | {"tools": [{"tool_name": "read_page", "usage_description": "To read"}]} | fields)
    new = {"task": "note", "task_version": task.version, "own_task": False, "user": {}, "inputs": {}, "metadata": {}}
    db = Database(database_url)
    try:
        no_relatives = await catalog.relatives(db, "default", [], [])
        await catalog.save_tasks(db, "default", task_rows([Resolved(task, Source("", task.document))]), no_relatives)
        short, long = [(await conversations.create(db, "default", new, None))["id"] for _ in range(2)]
    finally:
        await db.close()
    add_past(database_url, short, 100)
    add_past(database_url, long, 5000)
    for statement in ("SELECT 1", "ANALYZE"):  # Plans must be right with and without statistics.
        with psycopg.connect(database_url, autocommit=True) as connection:
            connection.execute(statement)
        few, many = (rows_read(database_url, each, 4000) for each in (short, long))
        # A rolled-back turn leaves a few dead index entries.
        assert all(abs(many[routine] - few[routine]) <= 20 for routine in few), (few, many)
        assert sum(many.values()) < 500, many
