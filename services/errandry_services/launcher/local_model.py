"""The built-in model: a private Ollama, serving weights that were imported once into the shared cache."""

import hashlib
import json
import os
import re
import sys
from pathlib import Path
from typing import Self

from errandry.errors import ErrandryError
from errandry.settings.models import ModelProfile
from errandry_services.launcher.child import Child
from errandry_services.launcher.files import locked, make_folder
from errandry_services.launcher.ports import LOOPBACK, free_port, listening
from errandry_services.launcher.programs import cache_folder, fetch, installed

CONTEXT_TOKENS = 4096
"""Two cores take two minutes to read this many tokens, and a larger context costs memory."""

_OTHERWISE = "set ERRANDRY_LLM_BASE_URL and ERRANDRY_LLM_MODEL to use a model that runs elsewhere"
_OLLAMA = "ollama >=0.24,<0.25" + (" cpu*" if sys.platform == "linux" else "")


class LocalModel:
    """Runs inside a `with` block. `source` is a hub name or a folder."""

    profile: ModelProfile

    def __init__(self, source: str, folder: Path, log: Path, cache: Path) -> None:
        self._source, fingerprint = _identify(source)
        self._name = re.sub(r"[^a-z0-9.]+", "-", Path(self._source).name.lower())[:60].strip("-.") or "local"
        # A store for each model: Ollama deletes unused files as it starts, which would spoil another home's import.
        self._store = make_folder(cache_folder(cache, "models") / f"{self._name}-{fingerprint}")
        self._port = free_port()
        self._url = f"http://{LOOPBACK}:{self._port}"
        self._env = {
            "PATH": os.defpath,
            "HOME": str(make_folder(folder)),
            "OLLAMA_HOST": self._url,
            "OLLAMA_MODELS": str(self._store),
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_NUM_PARALLEL": "1",
            "OLLAMA_KEEP_ALIVE": "1h",
        }
        self.child = Child("ollama", [installed(_OLLAMA, cache, _OTHERWISE) / "ollama", "serve"], self._env, log)

    def __enter__(self) -> Self:
        try:
            context_tokens = min(CONTEXT_TOKENS, self._imported_context())
            self._env["OLLAMA_CONTEXT_LENGTH"] = str(context_tokens)
            self._start()
        except BaseException:
            self.child.kill()
            raise
        self.profile = ModelProfile(
            base_url=f"{self._url}/v1",
            model=self._name,
            server="ollama",
            strategy="guided",
            context_tokens=context_tokens,
            max_output_tokens=context_tokens // 4,
            temperature=0.3,
            max_concurrent_calls=1,
            first_token_timeout_s=600,
            idle_timeout_s=120,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self.child.stop(grace_s=3)

    def _start(self) -> None:
        self.child.start()
        self.child.await_ready(lambda: listening(self._port))

    def _imported_context(self) -> int:
        facts = self._store / "imported.json"
        with locked(self._store / "lock"):
            if not facts.exists():
                self._start()
                if not fetch("model", self._source, self._url, self._name, facts):
                    raise ErrandryError(
                        "bad_model", f"Could not prepare the local model. Check ERRANDRY_LOCAL_MODEL, or {_OTHERWISE}."
                    )
                self.child.stop()
                self._drop_leftovers()
        return int(json.loads(facts.read_text())["context_tokens"])

    def _drop_leftovers(self) -> None:
        """The import leaves two unquantised copies, together four times the size of the model."""
        manifests = "".join(path.read_text() for path in self._store.glob("manifests/**/latest"))
        for blob in self._store.glob("blobs/*") if manifests else ():
            if blob.name.removeprefix("sha256-") not in manifests:
                blob.unlink()


def _identify(source: str) -> tuple[str, str]:
    """A hub name or an absolute path, and a fingerprint that changes with a folder's files."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
            raise ErrandryError("bad_model", f"ERRANDRY_LOCAL_MODEL: {folder} must hold config.json and *.safetensors.")
        source = str(folder.resolve())
        files = [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir() if path.is_file()
        ]
    elif re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        files = []
    else:
        raise ErrandryError(
            "bad_model", f"ERRANDRY_LOCAL_MODEL is {source!r}: neither a folder nor a hub name such as owner/model."
        )
    return source, hashlib.sha256(repr((source, sorted(files))).encode()).hexdigest()[:12]
