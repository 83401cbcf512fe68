"""Renders a conversation into a prompt for `/completions`, having first tried out what the template can take."""

import re
from collections.abc import Sequence

from errandry.calls import Message, ToolCall
from errandry.chat_templates.loading import load_chat_template
from errandry.errors import ErrandryError
from errandry.llm.markers import Markers
from errandry.llm.roles import by_turns
from errandry.settings.models import ModelProfile, Roles

_CALL = ToolCall("trial", "trial_tool", {})
_TRIAL = (
    Message("system", "trial-0"),
    Message("user", "trial-1"),
    Message("assistant", "trial-2", _CALL),
    Message("tool", "trial-3", _CALL),
    Message("user", "trial-4"),
    Message("assistant", "trial-5"),
    Message("user", "trial-6"),
)
_TOKEN = re.compile(r"<[^\s<>]+>|\[/?[A-Z_]+\]")
_GO_ON = Message("user", "Go on from the tool's result.")


class Prompter:
    """Making one blocks, and may download. Raises `ErrandryError` if the template is missing or unusable."""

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

    def prompt(self, messages: Sequence[Message]) -> str:
        if any(message.images for message in messages):
            raise ErrandryError(
                "images_unsupported", "A model with a chat_template cannot take images. Use its chat endpoint."
            )
        turns = by_turns(messages, self._roles)
        prompt = self._render(turns, self._markers)
        if turns[-1].role == "tool" and self._eos and prompt.rstrip().endswith(self._eos):
            prompt = self._render([*turns, _GO_ON], self._markers)  # Or nothing would tell the model to speak.
        return prompt.removeprefix(self._added_bos)

    def _render(self, turns: Sequence[Message], markers: Markers) -> str:
        messages = [{"role": turn.role, "content": markers.defused(turn.content)} for turn in turns]
        ending = "continue_final_message" if turns[-1].role == "assistant" else "add_generation_prompt"
        return self._template.render(messages, **{**self._variables, ending: True})

    def _try_roles(self, given: Roles | None) -> tuple[Roles, str]:
        """The fullest form in which the template neither raises nor leaves a message out."""
        problem = ""
        forms: Sequence[Roles] = [given] if given else ["all", "alternating", "no_system"]
        for roles in forms:
            try:
                trial = self._render(by_turns(_TRIAL, roles), Markers())
            except ErrandryError as error:
                problem = error.detail
                continue
            if all(message.content in trial for message in _TRIAL):
                return roles, trial
            problem = "The chat template leaves messages out."
        raise ErrandryError("chat_template_failed", f"{problem} Mend it, or change the model's chat_template or roles.")
