"""Alembic runs this on the connection, and inside the transaction, that `errandry.store.schema` opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
