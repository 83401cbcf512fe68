"""Settings of tools: `[tools]` in errandry.toml."""

from pydantic import Field

from errandry.settings.section import Section


class ToolSettings(Section):
    max_output_chars: int = Field(20_000, ge=100, description="A tool's output is cut to this length.")
