"""Fixtures for real stores and real processes. Each is started only if a selected test asks for it."""

import gc
import signal
from collections.abc import Callable, Generator, Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import psycopg
import pytest

from errandry.runtime import garbage
from errandry_services.launcher.postgres import Postgres
from tests.support.booking import Booking, booking_task
from tests.support.recorder import Recorder
from tests.support.stack import Stack
from tests.support.stores import Databases, private_postgres, private_redis

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

    from errandry.testing import ScriptedModel
    from tests.support.shared_model import SharedModel

STACK = pytest.StashKey[Stack]()
MODEL: "pytest.StashKey[SharedModel]" = pytest.StashKey()
AFTER_STACK = pytest.StashKey[bool]()


def pytest_configure() -> None:
    # A shell's background job ignores Ctrl-C, and so would every process that a test starts and interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection() -> Generator[None, object, object]:
    """Imports make little garbage, so looking for it would only slow them."""
    gc.disable()
    try:
        return (yield)
    finally:
        garbage.freeze_startup()
        gc.enable()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Runs the files with processes of their own, then those on the shared stack, and then those with neither.

    So a parallel run ends on short files, and the shared stack, which polls even when idle, runs only in the middle.
    """
    shared = {item.path for item in items if "stack" in item.fixturenames}
    own = {item.path for item in items if starts_processes(item)}
    items.sort(key=lambda item: 1 if item.path in shared else 0 if item.path in own else 2)


def starts_processes(item: pytest.Function) -> bool:
    by_itself = item.path.parent.name in ("launcher", "runtime", "tools")
    return by_itself or "postgres" in item.fixturenames or bool(item.get_closest_marker("slow"))


def pytest_collection_finish(session: pytest.Session) -> None:
    for item in takewhile(lambda item: "stack" not in item.fixturenames, reversed(session.items)):
        item.stash[AFTER_STACK] = True


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Stops the shared stack once no test is left that uses it."""
    if AFTER_STACK in item.stash and STACK in item.config.stash:
        item.config.stash[STACK].close()


@pytest.fixture(scope="session")
def postgres(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Postgres]:
    with private_postgres(tmp_path_factory.mktemp("postgres")) as server:
        # No test cuts the power, and a flush can stall every query for seconds while another test installs packages.
        with psycopg.connect(server.url(), autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET fsync = off")
            connection.execute("SELECT pg_reload_conf()")
        yield server


@pytest.fixture(scope="session")
def databases(postgres: Postgres) -> Databases:
    return Databases(postgres)


@pytest.fixture
def database_url(databases: Databases) -> Iterator[str]:
    """A fresh, migrated database."""
    with databases.fresh() as url:
        yield url


@pytest.fixture
def redis_url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """An empty Redis."""
    with private_redis(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture
def recorder() -> Iterator[Recorder]:
    with Recorder() as server:
        yield server


@pytest.fixture(scope="session")
def shared_model(pytestconfig: pytest.Config) -> Iterator["ScriptedModel"]:
    from tests.support.shared_model import SharedModel

    with SharedModel() as model:
        pytestconfig.stash[MODEL] = model
        yield model


@pytest.fixture(scope="module", autouse=True)
def rules_of_one_file(pytestconfig: pytest.Config) -> Iterator[None]:
    """Otherwise a rule on a fixed text, such as an action's, would answer for whichever files its process runs next."""
    yield
    if MODEL in pytestconfig.stash:
        pytestconfig.stash[MODEL].forget_rules()


@pytest.fixture(scope="session")
def new_stack(
    tmp_path_factory: pytest.TempPathFactory, shared_model: "ScriptedModel", databases: Databases
) -> Callable[..., Stack]:
    """`with new_stack(**options) as stack:`, in a test or a fixture. `databases=None` gives it its own Postgres."""

    def build(**options: Any) -> Stack:
        usual = {"model": shared_model, "databases": databases, "forked": True}
        return Stack(tmp_path_factory.mktemp("stack"), **usual | options)

    return build


@pytest.fixture(scope="session")
def stack(new_stack: Callable[..., Stack], pytestconfig: pytest.Config) -> Iterator[Stack]:
    """One of each role, shared by all tests: signal none of its processes, and give your rules unique texts."""
    with new_stack() as shared:
        pytestconfig.stash[STACK] = shared
        yield shared


@pytest.fixture(scope="session")
def errand(stack: Stack) -> Iterator[Booking]:
    with booking_task(stack) as booking:
        yield booking


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The base URL of llama.cpp serving SmolLM2-135M. It downloads both, so mark the test slow."""
    from tests.support.llama_server import running_llama_server

    with running_llama_server(tmp_path_factory.mktemp("llama")) as url:
        yield url


@pytest.fixture(scope="module")
def browser() -> Iterator["Browser"]:
    from tests.support.browser import running_chromium

    with running_chromium() as chromium:
        yield chromium


@pytest.fixture
def page(browser: "Browser") -> Iterator["Page"]:
    """A page in headless Chromium. Read tests/support/browser.py before mixing it with asyncio."""
    from tests.support.browser import watched_page

    with watched_page(browser) as opened:
        yield opened


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Function) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and "new_stack" in getattr(item, "fixturenames", ()):
        report.sections += [(f"logs in {stack.folder}", stack.logs()) for stack in Stack.running]
    return report
