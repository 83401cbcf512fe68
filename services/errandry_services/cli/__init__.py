"""The `errandry` command."""
