"""Tools written as Python functions. Their code is imported only in child processes."""

OUT_OF_MEMORY = 12
"""The exit status of a process whose tool ran into the memory cap."""
