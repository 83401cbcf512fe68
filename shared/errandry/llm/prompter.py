"""Renders a conversation into a prompt for `/completions`, after testing which roles the template supports."""

import re
from collections.abc import Sequence

from errandry.conversation.calls import PromptMessage, ToolCall
from errandry.errors import ErrandryError
from errandry.llm.chat_templates.loading import load_chat_template
from errandry.llm.markers import Markers
from errandry.llm.roles import alternate_roles
from errandry.settings.models import ModelProfile, Roles

_CALL = ToolCall("trial", "trial_tool", {})
_TRIAL = (
    PromptMessage("system", "trial-0"),
    PromptMessage("user", "trial-1"),
    PromptMessage("assistant", "trial-2", _CALL),
    PromptMessage("tool", "trial-3", _CALL),
    PromptMessage("user", "trial-4"),
    PromptMessage("assistant", "trial-5"),
    PromptMessage("user", "trial-6"),
)
_TOKEN = re.compile(r"<[^\s<>]+>|\[/?[A-Z_]+\]")
_GO_ON = PromptMessage("user", "Go on from the tool's result.")


class Prompter:
    """The constructor blocks, and may download. Raises `ErrandryError` if the template is missing or unusable."""

    def __init__(self, name: str, profile: ModelProfile) -> None:
        self._template = template = load_chat_template(name)
        self._variables = {"bos_token": "", **template.tokens, **profile.chat_template_variables}
        source = template.source(self._variables.get("chat_template"))
        self._eos = str(self._variables.get("eos_token", ""))
        if "eos_token" in source and not self._eos:
            raise ErrandryError(
                "chat_template_failed",
                f"The chat template {name!r} uses eos_token, and no tokenizer_config.json lies beside it. "
                "Set eos_token in the model's chat_template_variables.",
            )
        self._roles, trial = self._try_roles(profile.roles)

        # The first token after the assistant's words ends its turn, which is not always the tokenizer's eos_token.
        ends = _TOKEN.findall(trial.partition("trial-5")[2].partition("trial-6")[0])[:1]
        self.stop = [stop for stop in dict.fromkeys([*ends, self._eos]) if stop]
        used = [token for token in template.added if token in source and _TOKEN.fullmatch(token)]
        self._markers = Markers([*template.special, *template.tokens.values(), *used, *self.stop])

        # Only vLLM can be told not to add a BOS. Some tokenizers call `<|im_start|>` their BOS, and add none.
        bos = str(self._variables["bos_token"])
        added = "bos_token" in source or trial.count(bos) == 1 if template.adds_bos is None else template.adds_bos
        self._added_bos = bos if added and profile.server != "vllm" else ""

    def prompt(self, messages: Sequence[PromptMessage]) -> str:
        if any(message.images for message in messages):
            raise ErrandryError(
                "images_unsupported", "A model with a chat_template cannot take images. Use its chat endpoint."
            )
        turns = alternate_roles(messages, self._roles)
        prompt = self._render(turns, self._markers)
        if turns[-1].role == "tool" and self._eos and prompt.rstrip().endswith(self._eos):
            prompt = self._render([*turns, _GO_ON], self._markers)  # Or nothing would tell the model to speak.
        return prompt.removeprefix(self._added_bos)

    def _render(self, turns: Sequence[PromptMessage], markers: Markers) -> str:
        messages = [{"role": turn.role, "content": markers.escape(turn.content)} for turn in turns]
        ending = "continue_final_message" if turns[-1].role == "assistant" else "add_generation_prompt"
        return self._template.render(messages, **{**self._variables, ending: True})

    def _try_roles(self, given: Roles | None) -> tuple[Roles, str]:
        """Returns the richest set of roles that the template renders without an error or a lost message."""
        problem = ""
        forms: Sequence[Roles] = [given] if given else ["all", "alternating", "no_system"]
        for roles in forms:
            try:
                trial = self._render(alternate_roles(_TRIAL, roles), Markers())
            except ErrandryError as error:
                problem = error.detail
                continue
            if all(message.content in trial for message in _TRIAL):
                return roles, trial
            problem = "The chat template leaves messages out."
        raise ErrandryError("chat_template_failed", f"{problem} Fix it, or change the model's chat_template or roles.")
