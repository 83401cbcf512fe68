"""Sizes, rates, times and grants: `[limits]`, `[workers]` and `[knowledge.NAME]` in errandry.toml."""

from pydantic import Field

from errandry.settings.section import Section


class Limits(Section):
    body_bytes: int = Field(10_000_000, ge=1024, description="The largest request body; past it, 413.")
    import_bytes: int = Field(250_000_000, ge=1024, description="The largest imported conversation; past it, 413.")
    message_chars: int = Field(100_000, ge=1, description="The longest message or edited draft; past it, 422.")
    reply_chars: int = Field(400_000, ge=1, description="The longest model reply; past it, `reply_too_long`.")
    queued_turns: int = Field(50_000, ge=1, description="A tenant's backlog; past it, 429.")
    schedules: int = Field(200_000, ge=1, description="A tenant's waiting schedules; past it, 409.")
    open_streams: int = Field(10_000, ge=1, description="Event streams and waits on one gateway; past it, 503.")
    tool_calls_per_message: int = Field(8, ge=1, description="Tool calls that one user message may cause.")
    turn_s: float = Field(900, gt=0, description="A turn's deadline, counted from its start.")
    file_bytes: int = Field(50_000_000, ge=1, description="The largest file; past it, 413.")
    file_pages: int = Field(2000, ge=1, description="The most pages in a document; past it, `file_too_large`.")
    file_s: float = Field(120, gt=0, description="The time to convert one file; past it, `file_too_slow`.")
    conversation_file_bytes: int = Field(500_000_000, ge=1, description="All files of one conversation; past it, 409.")
    tenant_file_bytes: int = Field(50_000_000_000, ge=1, description="All files of one tenant; past it, 409.")


class CollectionRules(Section):
    tenants: list[str] = Field([], description="Tenants that may search it and name it in their tasks; `*` for all.")


class WorkerSettings(Section):
    llm_slots: int = Field(256, ge=1, description="Turns that one llm worker streams at once.")
    parser_slots: int = Field(512, ge=1, description="Replies that one parser worker follows at once.")
    tools_slots: int = Field(32, ge=1, description="Tools that one tools worker runs at once.")
    files_slots: int = Field(
        32, ge=1, description="Files that one files worker has in hand. It converts eight at once."
    )
    lease_s: float = Field(6, ge=1, description="A claim expires this long after its worker's last heartbeat.")
    drain_s: float = Field(25, ge=0, description="After SIGTERM, turns still streaming this long are handed back.")
