"""The built-in model: a private Ollama, serving weights that were imported once into the shared cache."""

import json
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from errandry.errors import ErrandryError
from errandry.settings.models import ModelProfile
from errandry_services.launcher.child import Child
from errandry_services.launcher.files import locked, make_folder
from errandry_services.launcher.model_cache import cached_model
from errandry_services.launcher.ports import LOOPBACK, free_port, listening
from errandry_services.launcher.programs import fetch, installed
from errandry_services.launcher.slots import slot_count, slot_filler

CONTEXT_TOKENS = 4096
"""Two cores take three minutes to read this many tokens, and a larger context costs memory."""

_FACTS = "imported-2.json"
"""Marks a finished import. Raise the number to have every model imported again."""

_OTHERWISE = "set ERRANDRY_LLM_BASE_URL and ERRANDRY_LLM_MODEL to use a model that runs elsewhere"
_OLLAMA = "ollama >=0.24,<0.25" + (" cpu*" if sys.platform == "linux" else "")


class LocalModel:
    """Runs inside a `with` block. `source` is a hub name or a folder."""

    profile: ModelProfile

    def __init__(self, source: str, folder: Path, log: Path, cache: Path) -> None:
        # A store for each model: Ollama deletes unused files as it starts, which would spoil another home's import.
        self._source, self._name, self._store = cached_model(source, cache, "ERRANDRY_LOCAL_MODEL")
        self._port = free_port()
        self._url = f"http://{LOOPBACK}:{self._port}"
        self._env = {
            "PATH": os.defpath,
            "HOME": str(make_folder(folder)),
            "OLLAMA_HOST": self._url,
            "OLLAMA_MODELS": str(self._store),
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_KEEP_ALIVE": "-1",  # Unloading the model would empty its prompt cache.
        }
        self._stopped = threading.Event()
        self.child = Child("ollama", [installed(_OLLAMA, cache, _OTHERWISE) / "ollama", "serve"], self._env, log)

    def __enter__(self) -> Self:
        try:
            sizes = self._imported_sizes()
            context_tokens = min(CONTEXT_TOKENS, sizes["context_tokens"])
            slots = slot_count(context_tokens * sizes["bytes_per_token"])
            self._env["OLLAMA_NUM_PARALLEL"] = str(slots)
            self._env["OLLAMA_CONTEXT_LENGTH"] = str(context_tokens)
            self._start()
        except BaseException:
            self.child.kill()
            raise
        fill = slot_filler(self._url, self._name, slots)
        threading.Thread(target=self._fill_slots_after_each_start, args=[fill], daemon=True).start()
        self.profile = ModelProfile(
            base_url=f"{self._url}/v1",
            model=self._name,
            server="ollama",
            strategy="guided",
            vision=False,
            context_tokens=context_tokens,
            max_output_tokens=context_tokens // 4,
            temperature=0.3,
            max_concurrent_calls=1,
            first_token_timeout_s=600,
            idle_timeout_s=120,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self.child.stop(grace_s=3)

    def _start(self) -> None:
        self.child.start()
        self.child.await_ready(lambda: listening(self._port))

    def _fill_slots_after_each_start(self, fill: Callable[[int], Iterator[None]]) -> None:
        filled = None
        steps: Iterator[None] = iter(())
        while not self._stopped.is_set():
            if self.child.pid != filled and listening(self._port):
                filled = self.child.pid
                steps = fill(filled)
            next(steps, None)
            self._stopped.wait(1)

    def _imported_sizes(self) -> dict[str, int]:
        facts = self._store / _FACTS
        with locked(self._store / "lock"):
            if not facts.exists():
                self._drop_leftovers()
                self._start()
                imported = fetch("model", self._source, self._url, self._name, self._store / "scratch", facts)
                self.child.stop()
                self._drop_leftovers()
                if not imported:
                    raise ErrandryError(
                        "bad_model", f"Could not prepare the local model. Check ERRANDRY_LOCAL_MODEL, or {_OTHERWISE}."
                    )
        return dict(json.loads(facts.read_text()))

    def _drop_leftovers(self) -> None:
        """Deletes what Ollama leaves behind: unquantised copies, a replaced model, and the parts of a broken import."""
        manifests = "".join(path.read_text() for path in self._store.glob("manifests/**/latest"))
        for blob in self._store.glob("blobs/*"):
            if blob.name.removeprefix("sha256-") not in manifests:
                blob.unlink()
        for folder in self._store.glob("ollama-safetensors*"):
            shutil.rmtree(folder)
