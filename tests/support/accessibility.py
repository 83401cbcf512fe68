"""Checks a page with axe-core, and that it fits its window."""

import functools
import tempfile
from pathlib import Path

from playwright.sync_api import Page

from tests.support.npm import installed

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}

_RUN = """async () => {
    const fading = document.getAnimations().filter(({ effect }) => effect.getTiming().iterations < 2);
    await Promise.allSettled(fading.map(({ finished }) => finished));
    const { violations } = await axe.run({ resultTypes: ["violations"], rules: { "target-size": { enabled: true } } });
    const found = violations.flatMap(({ id, nodes }) => nodes.map((n) => `${id}: ${n.html} ${n.failureSummary}`));
    const wide = [...document.querySelectorAll("html, main")].filter((node) => node.scrollWidth > node.clientWidth);
    return [...found, ...wide.map((node) => `${node.tagName} scrolls sideways`)];
}"""


@functools.cache
def _axe() -> str:
    with tempfile.TemporaryDirectory() as scratch:
        return (
            installed(Path(__file__).with_name("axe"), Path(scratch)) / "node_modules/axe-core/axe.min.js"
        ).read_text()


def check_accessibility(page: Page) -> None:
    """Fails on any breach of WCAG 2.2 AA or of axe's best practices, at the window's present size."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())
    found = page.evaluate(_RUN)
    assert not found, "\n\n".join(found)
