"""Real stores, real role processes and a recording server, for tests and benchmarks.

Only `needs` and tests/conftest.py import pytest.
"""
