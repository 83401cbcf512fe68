"""The built-in embedding model: a private llama.cpp server, on weights that were converted once into the shared cache.

Ollama is not used for it. It reads a model's whole vocabulary again for each call, which takes 100 to 200 ms here.
"""

import os
import sys
from pathlib import Path
from typing import Self

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.settings.models import EmbeddingModel
from errandry_services.launcher.child import Child
from errandry_services.launcher.files import locked
from errandry_services.launcher.model_cache import cached_model
from errandry_services.launcher.ports import LOOPBACK, answer_of, free_port
from errandry_services.launcher.programs import download_process, fetch, installed, is_installed, prefix_of

_LLAMA_CPP = "llama.cpp >=9222" + (" cpu*" if sys.platform == "linux" else "")

_FILE = "embeddings-1.gguf"
"""Raise the number to have every model converted again."""
_SETTING = "ERRANDRY_LOCAL_EMBEDDINGS"
_OTHERWISE = f"set {_SETTING}=none"
_OPTIONS = "--embeddings --parallel 4 --ctx-size 2048 --cache-ram 0 --no-slots --no-ui --offline"


def wants_local_embeddings(settings: Settings) -> bool:
    return not settings.embeddings and settings.local_embeddings.casefold() != "none"


def download_embeddings(source: str, cache: Path) -> None:
    """Puts the server and the model in the cache, unless they are there."""
    source, _, folder = cached_model(source, cache, _SETTING)
    installed(_LLAMA_CPP, cache, _OTHERWISE)
    with locked(folder / "lock"):
        if not ((folder / _FILE).exists() or fetch("embeddings", source, folder / "scratch", folder / _FILE)):
            raise ErrandryError(
                "bad_model", f"Could not prepare the embedding model. Check {_SETTING}, or {_OTHERWISE}."
            )


class LocalEmbeddings:
    """Runs inside a `with` block. `source` is a hub name or a folder."""

    def __init__(self, source: str, log: Path, cache: Path) -> None:
        self._model, self._log, self._cache = cached_model(source, cache, _SETTING), log, cache
        self.port = free_port()
        program = prefix_of(_LLAMA_CPP, cache) / "bin" / "llama-server"
        address = ["--host", LOOPBACK, "--port", str(self.port)]
        command: list[str | Path] = [program, "--model", self._model.folder / _FILE, *address, *_OPTIONS.split()]
        self.child = Child("embeddings", command, {"PATH": os.defpath, "HOME": str(self._model.folder)}, log)
        self.profile = EmbeddingModel(base_url=f"http://{LOOPBACK}:{self.port}/v1", model=self._model.name)

    @property
    def is_downloaded(self) -> bool:
        return (self._model.folder / _FILE).exists() and is_installed(_LLAMA_CPP, self._cache)

    def download(self) -> Child:
        """A process that does `download_embeddings`, and writes to the server's log."""
        arguments = ["embedding-server", self._model.source, str(self._cache)]
        return download_process("The embedding model's download", arguments, self._log)

    def __enter__(self) -> Self:
        download_embeddings(self._model.source, self._cache)
        try:
            self.child.start()
            self.child.await_ready(lambda: answer_of(self.port, "/health").get("status") == "ok")
        except BaseException:
            self.child.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.child.stop(grace_s=3)
