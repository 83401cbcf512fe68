"""The promises of docs/guarantees.md, under faults, on real processes."""
