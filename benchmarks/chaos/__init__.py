"""Load under random faults, and a checker of the promises. docs/guarantees.md has the method and the figures."""
