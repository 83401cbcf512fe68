"""The rules for a migration during which, and after which, an earlier release goes on running.

They are checked by what the migration does to a database, not by its text.
"""

import re

from errandry.store.migration import engine_for
from tests.contract.revisions import STORE

_OURS = "relnamespace = 'public'::regnamespace AND relname <> 'errandry_revision'"
_RELATIONS = f"SELECT relname, relfilenode FROM pg_class WHERE {_OURS}"
_COLUMNS = f"""
    SELECT relname, attname, format_type(atttypid, atttypmod), attnotnull AND NOT atthasdef AND attidentity = ''
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE {_OURS} AND relkind = 'r' AND attnum > 0 AND NOT attisdropped"""
_ROUTINES = """
    SELECT proname, pg_get_function_identity_arguments(oid), pronargs - pronargdefaults, pg_get_function_result(oid)
    FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_proc.oid AND deptype = 'e')"""
_WORKED_ON = "SELECT relname FROM pg_stat_xact_user_tables WHERE seq_scan + n_tup_upd + n_tup_del > 0"


def called_routines():
    """The routines that this release's Python names. The others are free to change."""
    defined = re.findall(r"FUNCTION (\w+)\(", "".join(path.read_text() for path in STORE.glob("routines/*.sql")))
    named = re.findall(r'"(\w+)"|(\w+)\(', "".join(path.read_text() for path in STORE.glob("*.py")))
    return sorted(set(defined) & {quoted or invoked for quoted, invoked in named})


def diagnostics(url, upgrade, called):
    """What `upgrade(connection)` does that breaks a release which calls these routines. It is rolled back."""
    with engine_for(url).connect() as connection:

        def read():
            return [connection.exec_driver_sql(query).all() for query in (_RELATIONS, _COLUMNS, _ROUTINES)]

        before = read()
        upgrade(connection)
        after, worked_on = read(), connection.exec_driver_sql(_WORKED_ON).scalars().all()
    return [
        *_of_relations(dict(before[0]), dict(after[0]), worked_on),
        *_of_columns(before[1], after[1]),
        *_of_routines([routine for routine in before[2] if routine[0] in called], after[2]),
    ]


def _of_relations(before, after, worked_on):
    for name, file in before.items():
        if name not in after:
            yield f"{name} is gone. A revision may only add."
        elif name in worked_on or after[name] != file:
            yield f"{name} is read whole or rewritten under a lock. Use `indexes`, NOT VALID, or a constant default."


def _of_columns(before, after):
    old, new = ({(table, name): rest for table, name, *rest in columns} for columns in (before, after))
    tables = {table for table, _ in old}
    for (table, name), (kind, _) in old.items():
        if new.get((table, name), [None])[0] != kind:
            yield f"{table}.{name} is gone, or has another type. Add a column beside it."
    for (table, name), (_, is_required) in new.items():
        if table in tables and is_required and not old.get((table, name), [None, False])[1]:
            yield f"{table}.{name} needs a default, since the earlier release does not set it."


def _of_routines(called, after):
    names = [name for name, *_ in after]
    for name in sorted({name for name in names if names.count(name) > 1}):
        yield f"{name} has two copies. Have the revision drop the old one."
    for name, parameters, required, result in called:
        if not any(
            (name, result) == (new[0], new[3]) and new[2] <= required and _begins_with(new[1], parameters)
            for new in after
        ):
            yield f"{name}({parameters}) is gone. Keep its result and parameters, and add new ones last, with defaults."


def _begins_with(parameters, earlier):
    return not earlier or f"{parameters},".startswith(f"{earlier},")
