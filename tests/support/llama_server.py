"""A real llama.cpp server with a very small model, for slow tests. The fixture is `llama_server`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from errandry_services.launcher.child import Child
from errandry_services.launcher.local_model import LocalModel
from errandry_services.launcher.ports import LOOPBACK, free_port, listening
from errandry_services.launcher.programs import installed
from tests.support.stores import CACHE

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT_TOKENS = 4096


@contextmanager
def running_llama_server(folder: Path) -> Iterator[str]:
    """Gives the base URL, which ends in /v1."""
    program = installed("llama.cpp * cpu*", CACHE, "leave out the slow tests") / "llama-server"
    port = free_port()
    options = f"--host {LOOPBACK} --port {port} --ctx-size {CONTEXT_TOKENS} --parallel 1 --threads 1 --no-warmup"
    command = [program, "--model", _gguf(folder), *options.split()]
    server = Child("llama-server", command, {"PATH": os.defpath, "HOME": str(folder)}, folder / "llama-server.log")
    url = f"http://{LOOPBACK}:{port}"
    try:
        server.start()
        server.await_ready(lambda: listening(port) and httpx.get(f"{url}/health", trust_env=False).is_success)
        yield f"{url}/v1"
    finally:
        server.stop(grace_s=3)


def _gguf(folder: Path) -> Path:
    """Ollama keeps what it imports as a GGUF file, and names it in the model's Modelfile."""
    with LocalModel(MODEL, folder / "ollama", folder / "ollama.log", CACHE) as ollama:
        show = ollama.profile.base_url.removesuffix("/v1") + "/api/show"
        modelfile = httpx.post(show, json={"model": ollama.profile.model}, trust_env=False, timeout=60).json()
    return next(Path(line[5:]) for line in modelfile["modelfile"].splitlines() if line.startswith("FROM "))
