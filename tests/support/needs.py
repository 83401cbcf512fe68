"""External programs that some tests need."""

import os
import shutil

import pytest


def need_program(*names: str) -> str:
    """The path of the first of these that is installed. With none, the test is skipped, or fails if CI=true."""
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin"])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    reason = f"{' or '.join(names)} is not installed"
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}: add it to .ci/run")
    pytest.skip(reason)
