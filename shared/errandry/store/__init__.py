"""All SQL. Postgres is the source of truth, and every change is one call of a routine in `routines/`."""

from errandry.store.database import Database, IdempotencyKey, Refused, Unavailable

__all__ = ["Database", "IdempotencyKey", "Refused", "Unavailable"]
