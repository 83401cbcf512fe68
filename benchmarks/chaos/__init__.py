"""Load under random faults, and a checker of the promises. docs/chaos.md has the method and the figures."""
