"""What was released keeps working: nothing public goes or changes, and nothing becomes public by accident."""

import shutil

import pytest

from tests.contract import facts, revisions
from tests.contract.signatures import call_facts


@pytest.mark.parametrize("surface", facts.SURFACES)
def test_the_public_surface_is_as_pinned(surface):
    gone, added = facts.differences(surface)
    assert not gone, "These were promised, and no longer hold:\n" + "\n".join(gone)
    assert not added, "If these are meant to be public, run scripts/regenerate:\n" + "\n".join(added)


def test_routines_and_migrations_change_only_with_a_new_revision():
    assert list(revisions.diagnostics(revisions.pinned())) == []
    assert revisions.HEAD in revisions.pinned(), "Run scripts/regenerate to pin the new revision."


def test_a_changed_routine_needs_a_revision_and_a_changed_migration_is_never_allowed(tmp_path):
    pins, store = revisions.current(), shutil.copytree(revisions.STORE, tmp_path / "store")
    (store / "routines/99_more.sql").write_text("SELECT 1;")
    assert ["routines" in diagnostic for diagnostic in revisions.diagnostics(pins, store)] == [True]

    (store / "migrations/versions/9999_more.py").write_text("")
    assert list(revisions.diagnostics(pins, store)) == []

    (store / "migrations/versions/0001_tables.sql").write_text("")
    assert ["0001" in diagnostic for diagnostic in revisions.diagnostics(pins, store)] == [True]


NAME = {"name": {"type": "string", "enum": ["a"]}}


@pytest.mark.parametrize(
    ("after", "breaks"),
    [
        ({"properties": NAME | {"more": {"type": "string"}}}, False),
        ({"properties": {"name": {"type": "string", "enum": ["a", "b"], "description": "Reworded"}}}, False),
        ({"properties": NAME | {"more": {"type": "string"}}, "required": ["more"]}, True),
        ({"properties": {"name": {"type": "string", "enum": ["b"]}}}, True),
        ({"properties": {"renamed": NAME["name"]}}, True),
    ],
)
def test_a_change_to_a_request_loses_a_fact_only_if_it_breaks_callers(after, breaks):
    before = set(facts.schema_facts("Body", {"properties": NAME}, is_input=True))
    assert bool(before.difference(facts.schema_facts("Body", after, is_input=True))) == breaks


@pytest.mark.parametrize(
    ("after", "breaks"),
    [
        (lambda a, b=1, *, more=None: None, False),
        (lambda a, b=1, *, more: None, True),
        (lambda a, more=None, b=1: None, True),
        (lambda a, b=2: None, True),
    ],
)
def test_a_change_to_a_signature_loses_a_fact_only_if_it_breaks_callers(after, breaks):
    assert bool(set(call_facts("f", lambda a, b=1: None)).difference(call_facts("f", after))) == breaks
