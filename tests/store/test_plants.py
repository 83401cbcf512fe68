"""The chaos run's planted bugs are edits of routines, and must still apply when the routines change."""

import psycopg
from psycopg.rows import dict_row

from benchmarks.chaos.plants import PLANTS, plant


def test_every_bug_can_be_planted(database_url):
    with psycopg.connect(database_url, row_factory=dict_row) as connection:

        def sql(statement, *parameters):
            cursor = connection.execute(statement, parameters or None)
            return cursor.description and cursor.fetchall()

        for name, bug in PLANTS.items():
            before = sql("SELECT prosrc FROM pg_proc WHERE proname = %s", bug.routine)
            plant(sql, name)
            assert sql("SELECT prosrc FROM pg_proc WHERE proname = %s", bug.routine) != before
