import subprocess
import sys
from pathlib import Path

import pytest

from errandry.testing import ScriptedModel
from tests.support.up import Up

ROOT = Path(__file__).parents[2]
PLACES = {
    "shared/errandry": "errandry",
    "services/errandry_services": "errandry_services",
    "workers/errandry_workers": "errandry_workers",
    "tasks": "errandry/bundled",
}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_wheel_is_whole_and_answers_a_turn_outside_the_checkout(tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [venv / "bin" / "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("errandry-*.whl")
    subprocess.run([*pip, "install", "--constraint", ROOT / "constraints.txt", wheel], check=True)

    (packages,) = venv.glob("lib/python*/site-packages")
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
