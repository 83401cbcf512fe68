"""Reads the JSON and YAML files that people write, and remembers the line of each value."""
