"""A digest of each revision's files, and of the routines that came with it."""

import hashlib
import json

from errandry.store.schema import REVISIONS
from tests.contract.facts import PINS
from tests.support.paths import ROOT

STORE = ROOT / "shared/errandry/store"
HEAD = REVISIONS[-1]

_PIN = PINS / "revisions.json"


def pinned():
    return json.loads(_PIN.read_text(encoding="utf-8")) if _PIN.exists() else {}


def diagnostics(pins, store=STORE):
    """What has changed that only a new revision may change."""
    for revision, digests in pins.items():
        if digests["migration"] != _migration(store, revision):
            yield f"Revision {revision} has changed. Databases have run it as it was: restore it, and add a revision."
    head = max(path.name[:4] for path in (store / "migrations/versions").glob("[0-9]*.py"))
    if head in pins and pins[head]["routines"] != _routines(store):
        yield f"The routines have changed since revision {head}. Add one, or no process will ask for a migration."


def current():
    """The pins, with the head revision's as it is now."""
    digests = {revision: {"migration": _migration(STORE, revision)} for revision in REVISIONS}
    return digests | pinned() | {HEAD: digests[HEAD] | {"routines": _routines(STORE)}}


def pin():
    _PIN.write_text(json.dumps(current(), indent=2) + "\n", encoding="utf-8")


def _migration(store, revision):
    return _digest((store / "migrations/versions").glob(f"{revision}_*"))


def _routines(store):
    return _digest((store / "routines").glob("*.sql"))


def _digest(paths):
    return hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in sorted(paths)).encode()).hexdigest()
