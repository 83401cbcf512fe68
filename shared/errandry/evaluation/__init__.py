"""Measures how well a task works on a model: cases, the run, its scores, and the comparison of two runs."""
