"""The form of request that one model takes, and the form to try when it refuses one."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from errandry.llm.provider_errors import ProviderError
from errandry.llm.providers import provider_of
from errandry.settings.models import ModelProfile, Roles

LENGTH_FIELDS = ("max_tokens", "max_completion_tokens")
"""A request has the first of these that is not left out."""

_PLAINEST_LEAVES_OUT = frozenset({"stream_options", "temperature", "stop"})
_PLAINER: dict[Roles, Roles] = {"all": "alternating", "alternating": "no_system"}

# The optional parts of a request, and the names that they go by, also in the APIs that providers translate to.
_NAMES = {
    "max_tokens": r"max.?(output.?|new.?)?tokens",
    "max_completion_tokens": r"max.?(completion.?|output.?|new.?)?tokens",
    "stream_options": r"stream.?options|include_usage",
    "temperature": r"temperature",
    "stop": r"stop(.?sequences?)?",
    "add_special_tokens": r"add_special_tokens",
    "constraint": r"response.?(format|schema|mime.?type)|(json.?)?schema|grammar|ebnf|structured.?outputs?",
    "roles": r"roles?|alternat\w+|(system|developer) (message|instruction|prompt)s?",
}
_NAMED = {part: re.compile(rf"\b({names})\b", re.IGNORECASE) for part, names in _NAMES.items()}


@dataclass(frozen=True, slots=True)
class Dialect:
    """`left_out` are optional fields, and `most_tokens` is the highest cap on a reply that the model accepts."""

    roles: Roles
    left_out: frozenset[str] = frozenset()
    constrained: bool = True
    most_tokens: int | None = None

    @classmethod
    def of(cls, profile: ModelProfile) -> Self:
        provider = provider_of(profile)
        left_out = set(provider.left_out)
        if profile.chat_template:  # `/completions` has no other.
            left_out.discard("max_tokens")
        return cls(profile.roles or provider.roles, frozenset(left_out))

    def without_blamed(self, error: ProviderError, optional: Collection[str], max_tokens: int) -> Self | None:
        """This dialect without the first of the request's `optional` parts that the error names."""
        for part in (part for text in (error.param, error.message) for part in _parts_named(text, optional)):
            if part == "constraint":
                return replace(self, constrained=False)
            if part == "roles" and self.roles in _PLAINER:
                return replace(self, roles=_PLAINER[self.roles])
            if part in LENGTH_FIELDS and (limit := error.limit_below(max_tokens)):
                return replace(self, most_tokens=limit)
            if part != "roles":
                return replace(self, left_out=self.left_out | {part})
        return None

    def plainer(self) -> list[Self]:
        """The guesses at what an unexplained refusal wants. The last is the plainest form, and includes the others."""
        return [
            replace(self, roles="alternating" if self.roles == "all" else self.roles),
            replace(self, constrained=False),
            replace(self, roles="no_system", left_out=self.left_out | _PLAINEST_LEAVES_OUT, constrained=False),
        ]

    def changes_from(self, other: Self) -> str:
        """For the operator to read."""
        changes = [f"without {name}" for name in sorted(self.left_out - other.left_out)]
        changes += ["without its schema or grammar"] * (other.constrained and not self.constrained)
        changes += [f'with roles = "{self.roles}"'] * (self.roles != other.roles)
        changes += [f"with max_output_tokens = {self.most_tokens}"] * (self.most_tokens != other.most_tokens)
        return " and ".join(changes)


def _parts_named(text: str, optional: Collection[str]) -> list[str]:
    named = [(found.start(), part) for part in {*optional} & {*_NAMED} if (found := _NAMED[part].search(text))]
    return [part for _, part in sorted(named)]
