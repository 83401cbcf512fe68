"""All SQL. Postgres is the only truth, and every change is one call of a routine in `routines/`."""

from errandry.store.database import Database, Once, Refused, Unavailable

__all__ = ["Database", "Once", "Refused", "Unavailable"]
