import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from errandry.testing import ScriptedModel
from tests.support.paths import ROOT
from tests.support.up import Up

PLACES = {
    "shared/errandry": "errandry",
    "services/errandry_services": "errandry_services",
    "workers/errandry_workers": "errandry_workers",
    "tasks": "errandry/bundled",
}


def link_requirements(requirement, packages, linked):
    """Links what `requirement` depends on, and nothing else, from this environment. Installing it takes a minute."""
    for needed in map(Requirement, metadata.requires(requirement.name) or ()):
        extras = ("", *requirement.extras)
        if str(needed) not in linked and (
            not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in extras)
        ):
            linked.add(str(needed))
            found = metadata.distribution(needed.name)
            for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (packages / top).exists():
                    (packages / top).symlink_to(found.locate_file(top))
            link_requirements(needed, packages, linked)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.timeout(900)
def test_the_wheel_is_whole_and_answers_a_turn_outside_the_checkout(tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("errandry-*.whl")
    (packages,) = venv.glob("lib/python*/site-packages")
    link_requirements(Requirement("errandry"), packages, set())
    subprocess.run([*pip, "install", "--no-deps", wheel], check=True)
    subprocess.run([*pip, "check"], check=True)

    expected = [
        packages / place / path.relative_to(ROOT / source)
        for source, place in PLACES.items()
        for path in (ROOT / source).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    ]
    assert {".json", ".j2", ".sql", ".lua", ".html"} <= {path.suffix for path in expected}
    assert [path for path in expected if not path.exists()] == []

    with ScriptedModel("<execution><title>Recap</title><draft>We met.</draft></execution>") as model:
        env = {"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted", "PYTHONPATH": ""}
        with Up(tmp_path, env, program=[str(venv / "bin" / "errandry")]) as up:
            assert Path(up.printed(r"Tasks +(.+)")).is_relative_to(venv)
            assert up.api.say(up.api.conversation("meeting_recap"), "We met")["draft"]["text"] == "We met."
            assert up.api.http.get("/console", follow_redirects=True).status_code == 200
