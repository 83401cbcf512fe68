"""A database of each revision opens whole after `errandry migrate`, and its unfinished work gets done."""

from contextlib import ExitStack

import psycopg
import pytest

from errandry.runtime.roles import ROLES
from errandry.testing import ScriptedModel
from tests.contract import dumps, revisions
from tests.contract.expectations import (
    finishes_the_side_jobs,
    finishes_the_work,
    goes_on_talking,
    honours_what_was_issued,
    imports_whole,
    keeps_a_record_of_what_is_deleted,
    releases_the_held_threads,
    says_the_same,
)
from tests.contract.operator_files import deployment
from tests.support.api import Api
from tests.support.recorder import Answer
from tests.support.scripts import draft
from tests.support.stores import migrate


@pytest.mark.parametrize("revision", sorted(path.stem for path in dumps.STORED.glob("*.sql")))
def test_a_sample_opens_whole_and_goes_on(revision, databases, database_url, new_stack, recorder, tmp_path):
    sample = dumps.Restored(databases, revision, recorder.url)
    recorder.on("/send", Answer("Sent at last."))
    with ExitStack() as exits:
        model = exits.enter_context(ScriptedModel(draft("Later", "Written after the upgrade.")))
        model.on_audio(None, "Heard after the upgrade.")
        options = deployment(tmp_path, model, recorder)
        stack = exits.enter_context(new_stack(model=model, databases=sample, roles=dict.fromkeys(ROLES, 0), **options))
        api = Api(stack.url, sample.record["keys"]["admin"])
        exits.callback(api.http.close)

        assert dumps.routines(stack.database_url) == dumps.routines(database_url), "A revision must drop old routines."
        says_the_same({"default": stack, "acme": api}, sample.record["answers"])
        honours_what_was_issued(api, sample.record)

        for role in ROLES:
            stack.start(role)
        stack.wait_ready()
        finishes_the_work(api, recorder, sample.record["unfinished"])
        goes_on_talking(api, model, sample.record["unfinished"])
        if revision != "0001":
            finishes_the_side_jobs(api, sample.record["side_jobs"])
            releases_the_held_threads(api, sample.record["held"])

        for tenant, path, exported in sample.record["answers"]:
            if tenant == "acme" and path.endswith("/export"):
                imports_whole(api, exported)
        keeps_a_record_of_what_is_deleted(api)


def test_a_failure_from_before_the_inbox_needs_attention_unless_it_was_retried_or_answered(databases):
    """The sample has one failed turn, which was retried. Here, the first turn of every other conversation fails too."""
    with dumps.Restored(databases, "0001", "").unmigrated() as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            "UPDATE turns SET status = 'failed', error = '{}' WHERE (exchange, step, status) = (1, 0, 'completed')"
        )
        statuses = "SELECT conversation_id, array_agg(status ORDER BY exchange, step) FROM turns GROUP BY 1"
        failed = {key: turns for key, turns in connection.execute(statuses) if "failed" in turns}
        migrate(url)
        listed = {key for (key,) in connection.execute("SELECT id FROM conversations WHERE failed_turn_id IS NOT NULL")}
    assert set() < listed == {key for key, turns in failed.items() if "completed" not in turns} < failed.keys()


def test_the_last_revision_has_a_sample():
    assert (dumps.STORED / f"{revisions.HEAD}.sql").exists(), "Run scripts/regenerate."
