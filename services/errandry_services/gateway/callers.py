"""Who may use a route. A route names one of these types for its `caller`, and that is its whole access rule."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, Request
from pydantic import BaseModel

from errandry.errors import ErrandryError
from errandry.runtime.isolation import Share
from errandry.store import IdempotencyKey, Refused
from errandry.store.pages import is_id
from errandry_services.gateway.consent.urls import with_urls
from errandry_services.gateway.credentials import Principal
from errandry_services.gateway.state import Gateway
from errandry_services.gateway.visibility import visible


@dataclass(slots=True)
class Caller:
    gateway: Gateway
    principal: Principal
    idempotency: IdempotencyKey | None = None
    share: Share = field(init=False)

    def __post_init__(self) -> None:
        self.share = self.gateway.isolation.share(self.tenant, self.principal.conversation_id or self.principal.key_id)

    @property
    def tenant(self) -> str:
        return self.principal.tenant

    def sees(self, kind: type[BaseModel], value: Any) -> Any:
        """`value` has the shape of `kind`. A key sees all of it, with consent links, and a token a part or None."""
        return visible(kind, value) if self.principal.is_token else with_urls(kind, value, self.gateway.links)

    def check_ids(self, path_parameters: Mapping[str, str]) -> None:
        """Refuses, as not found, a malformed id and a conversation that is not the token's."""
        for kind in ("conversation", "turn", "approval", "file", "schedule", "webhook", "delivery", "case", "case_run"):
            if (given := path_parameters.get(f"{kind}_id")) is not None and not is_id(given):
                raise Refused(f"{kind}_not_found")
        if conversation_id := path_parameters.get("conversation_id"):
            self.check_conversation(conversation_id)

    def check_conversation(self, conversation_id: str, missing: str = "conversation_not_found") -> None:
        """Refuses as not found if the caller is a token for another conversation."""
        if self.principal.conversation_id not in (None, conversation_id):
            raise Refused(missing)


@dataclass(frozen=True, slots=True)
class Access:
    """The scopes of the keys, and of the tokens, that a route lets in."""

    keys: tuple[str, ...]
    tokens: tuple[str, ...] = ()

    async def __call__(self, request: Request) -> Caller:
        """As a dependency, hands the route the caller that `ApiRoute` has checked."""
        caller: Caller = request.scope["caller"]
        return caller

    def check_scopes(self, principal: Principal) -> None:
        if principal.scopes.isdisjoint(self.tokens if principal.is_token else self.keys):
            kind, fix = "token" if principal.is_token else "key", f"Use a key with the scope {' or '.join(self.keys)}."
            raise ErrandryError("forbidden", f"This {kind} may not do this. {fix}")


Reader = Annotated[Caller, Depends(Access(keys=("use",), tokens=("read", "use")))]
Participant = Annotated[Caller, Depends(Access(keys=("use",), tokens=("use",)))]
Backend = Annotated[Caller, Depends(Access(keys=("use",)))]
Author = Annotated[Caller, Depends(Access(keys=("tasks",)))]
Admin = Annotated[Caller, Depends(Access(keys=("admin",)))]
AnyKey = Annotated[Caller, Depends(Access(keys=("use", "tasks")))]
