"""Runs migrations inside the transaction that `Database` has opened."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="headrace_revision"
)
context.run_migrations()
