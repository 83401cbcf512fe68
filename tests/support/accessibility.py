"""Checks a page with axe-core, and that it fits its window."""

import functools
import tempfile
from pathlib import Path

from playwright.sync_api import Page

from tests.support.npm import installed

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}

_RUN = """async () => {
    await Promise.all(document.getAnimations().filter((a) => a.effect.getTiming().iterations < 2).map((a) => a.finished));
    const { violations } = await axe.run({ resultTypes: ["violations"], rules: { "target-size": { enabled: true } } });
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    const wide = [document.documentElement, document.querySelector("main")].filter((n) => n.scrollWidth > n.clientWidth);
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
