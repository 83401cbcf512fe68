"""Who may use a route. A route names one of these types for its `caller`, and that is its whole access rule."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from errandry.errors import ErrandryError
from errandry.store import Once, Refused
from errandry.store.pages import is_id
from errandry_services.gateway.credentials import Holder
from errandry_services.gateway.state import Gateway


@dataclass(slots=True)
class Caller:
    gateway: Gateway
    holder: Holder
    once: Once | None = None

    @property
    def tenant(self) -> str:
        return self.holder.tenant

    def check_reach(self, conversation_id: str, missing: str = "conversation_not_found") -> None:
        """To a token, other conversations do not exist."""
        if self.holder.conversation_id not in (None, conversation_id):
            raise Refused(missing)


@dataclass(frozen=True, slots=True)
class Access:
    """The scopes of the keys, and of the tokens, that a route lets in."""

    keys: tuple[str, ...]
    tokens: tuple[str, ...] = ()

    async def __call__(self, request: Request) -> Caller:
        caller: Caller = request.scope["caller"]
        holder = caller.holder
        if holder.scopes.isdisjoint(self.tokens if holder.conversation_id else self.keys):
            cure = f"Use a key with the scope {' or '.join(self.keys)}."
            raise ErrandryError(
                "forbidden", f"This {'token' if holder.conversation_id else 'key'} may not do this. {cure}"
            )
        for kind in ("conversation", "turn", "approval", "webhook", "delivery"):
            if (given := request.path_params.get(f"{kind}_id")) is not None and not is_id(given):
                raise Refused(f"{kind}_not_found")
        if conversation_id := request.path_params.get("conversation_id"):
            caller.check_reach(conversation_id)
        return caller


Reader = Annotated[Caller, Depends(Access(keys=("use",), tokens=("read", "use")))]
Participant = Annotated[Caller, Depends(Access(keys=("use",), tokens=("use",)))]
Backend = Annotated[Caller, Depends(Access(keys=("use",)))]
Author = Annotated[Caller, Depends(Access(keys=("tasks",)))]
Admin = Annotated[Caller, Depends(Access(keys=("admin",)))]
AnyKey = Annotated[Caller, Depends(Access(keys=("use", "tasks")))]
