"""The routes by which a server tells what it is, and how large its window is."""

from typing import Any

from aiohttp import web

MODEL = "scripted"


class Discovery:
    def __init__(self, provider: str | None, window: int) -> None:
        self._provider = provider
        self._window = window
        # Servers also report the window that the model was trained for, which a client must not take for theirs.
        self._trained_window = window * 4
        self._loaded: set[str] = set()

    def load(self, model: str) -> None:
        """Ollama tells a model's window only after a request has loaded it."""
        if self._provider == "ollama":
            self._loaded.add(model if ":" in model else f"{model}:latest")

    def pages(self) -> dict[str, Any]:
        """The answer to a GET of each path, as of now."""
        window = self._window
        model: dict[str, Any] = {"id": MODEL, "object": "model", "created": 0, "owned_by": "errandry"}
        others: dict[str, Any] = {}
        match self._provider:
            case "vllm" | "sglang":
                model |= {"owned_by": self._provider, "root": MODEL, "parent": None, "max_model_len": window}
            case "llama.cpp":
                model |= {"owned_by": "llamacpp", "meta": {"n_ctx": window, "n_ctx_train": self._trained_window}}
                settings = {"params": {}, "n_ctx": window}
                others["/props"] = {"default_generation_settings": settings, "total_slots": 4, "model_alias": MODEL}
            case "ollama":
                model |= {"id": f"{MODEL}:latest", "owned_by": "library"}
                loaded = [{"name": name, "model": name, "context_length": window} for name in sorted(self._loaded)]
                others["/api/ps"] = {"models": loaded}
                others["/api/tags"] = {"models": [{"name": model["id"], "model": model["id"]}]}
                others["/api/version"] = {"version": "0.24.0"}
        if self._provider == "sglang":
            others["/server_info"] = {"status": "ready", "max_req_len": window, "max_req_input_len": window}
        listing = {"object": "list", "data": [model]}
        if self._provider == "azure":
            others["/openai/v1/models"] = listing
        return {"/v1/models": listing, **others}

    async def ollama_post(self, request: web.Request) -> web.Response:
        """Answers `/api/show`, and the `/api/generate` with no prompt that loads a model."""
        try:
            body = await request.json()
        except ValueError:
            body = None
        match request.path, body:
            case "/api/show", {"model": str()}:
                facts = {"general.architecture": "llama", "llama.context_length": self._trained_window}
                return web.json_response({"model_info": facts, "capabilities": ["completion", "tools"]})
            case "/api/generate", {"model": str(name)} if not body.get("prompt"):
                self.load(name)
                return web.json_response({"model": name, "response": "", "done": True, "done_reason": "load"})
        return web.json_response({"error": "Send a JSON object with a 'model' and no 'prompt'."}, status=400)
