"""Alembic runs this on the connection, and inside the transaction, that `errandry.store.migration` opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="errandry_revision")
context.run_migrations()
