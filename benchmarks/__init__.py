"""Measurements of whole systems. docs/performance.md has the figures and their method."""
