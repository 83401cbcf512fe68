import pytest

from errandry.errors import ErrandryError
from errandry.files.kinds import read
from errandry.files.results import FileLimits


@pytest.fixture
def converted():
    """Reads in this process. test_conversion.py covers the child."""
    return lambda data, name="file", **limits: read(data, name, FileLimits(**limits))


@pytest.fixture
def text_of(converted):
    return lambda data, name="file": "\n".join(page.text for page in converted(data, name).pages)


@pytest.fixture
def refusal(converted):
    def refuse(data, name="file", **limits):
        with pytest.raises(ErrandryError) as caught:
            converted(data, name, **limits)
        return caught.value

    return refuse
