"""The built-in embedding model: a private llama.cpp server, on weights that were converted once into the shared cache.

Ollama is not used for it. It reads a model's whole vocabulary again for each call, which takes 100 to 200 ms here.
"""

import os
import sys
from pathlib import Path
from typing import Self

from errandry.errors import ErrandryError
from errandry.settings.models import EmbeddingModel
from errandry_services.launcher.child import Child
from errandry_services.launcher.files import locked
from errandry_services.launcher.model_cache import cached_model
from errandry_services.launcher.ports import LOOPBACK, answer_of, free_port
from errandry_services.launcher.programs import fetch, installed

LLAMA_CPP = "llama.cpp >=9222" + (" cpu*" if sys.platform == "linux" else "")

_FILE = "embeddings-1.gguf"
"""Raise the number to have every model converted again."""
_OTHERWISE = "set ERRANDRY_LOCAL_EMBEDDINGS=none"
_OPTIONS = "--embeddings --parallel 4 --ctx-size 2048 --cache-ram 0 --no-slots --no-ui --offline"


class LocalEmbeddings:
    """Runs inside a `with` block. `source` is a hub name or a folder."""

    def __init__(self, source: str, log: Path, cache: Path) -> None:
        self._model = cached_model(source, cache, "ERRANDRY_LOCAL_EMBEDDINGS")
        self._port = free_port()
        program = installed(LLAMA_CPP, cache, _OTHERWISE) / "llama-server"
        address = ["--host", LOOPBACK, "--port", str(self._port)]
        command: list[str | Path] = [program, "--model", self._model.folder / _FILE, *address, *_OPTIONS.split()]
        self.child = Child("embeddings", command, {"PATH": os.defpath, "HOME": str(self._model.folder)}, log)
        self.profile = EmbeddingModel(base_url=f"http://{LOOPBACK}:{self._port}/v1", model=self._model.name)

    def __enter__(self) -> Self:
        source, _, folder = self._model
        with locked(folder / "lock"):
            if not ((folder / _FILE).exists() or fetch("embeddings", source, folder / "scratch", folder / _FILE)):
                detail = f"Could not prepare the embedding model. Check ERRANDRY_LOCAL_EMBEDDINGS, or {_OTHERWISE}."
                raise ErrandryError("bad_model", detail)
        try:
            self.child.start()
            self.child.await_ready(lambda: answer_of(self._port, "/health").get("status") == "ok")
        except BaseException:
            self.child.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.child.stop(grace_s=3)
