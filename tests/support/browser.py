"""Headless Chromium, driven by Playwright.

    def test_it(stack, page):
        page.goto(stack.url)

Playwright's blocking API keeps an event loop running in the test's thread. So the browser lasts for one module,
which can hold no async test, and calls `asyncio.run` only in another thread.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

from tests.support.needs import need_program
from tests.support.waiting import WAIT_TIMEOUT_S

PLAIN_HOST = "plain.test"
"""A name for this machine under which a page is not a secure context, as on plain http in a network."""

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
# Each new window would load the address bar's two popups, for a second of CPU. Chromium reads only the last such flag,
# so the rest are those that Playwright turns off.
_LEAN = [
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,"
    "PaintHolding,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,PreconnectToSearch,AimEnabled,LensOverlay,"
    "DestroyProfileOnBrowserClose,AvoidUnnecessaryBeforeUnloadCheckSync,AvoidCorsURLLoaderRestartOnRedirect,"
    "ThirdPartyStoragePartitioning"
]
# A microphone that beeps. A page still needs the permission.
_DEVICES = ["--use-fake-device-for-media-stream"]


@contextmanager
def running_chromium() -> Iterator[Browser]:
    """It can reach only this machine."""
    program = need_program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=WAIT_TIMEOUT_S * 1000)
    flags = _OFFLINE + _LEAN + _DEVICES
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=flags) as browser:
        yield browser


@contextmanager
def watched_page(browser: Browser, **options: Any) -> Iterator[Page]:
    """A page with storage of its own. An uncaught error, or a breach of its content policy, fails the test."""
    errors: list[str] = []

    def note(message: ConsoleMessage) -> None:
        # Chromium also logs each refused request, which a test may cause on purpose.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            errors.append(message.text)

    with browser.new_context(**{"locale": "en-GB", "timezone_id": "Europe/Paris"} | options) as context:
        context.set_default_timeout(WAIT_TIMEOUT_S * 1000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack or error.message))
        page.on("console", note)
        yield page
    assert not errors, errors
