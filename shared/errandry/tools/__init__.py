"""Tools of every kind, behind one `Toolbox`."""

from typing import TYPE_CHECKING

from errandry.tools.call import Outcome, ToolContext, ToolSource

if TYPE_CHECKING:
    from errandry.tools.toolbox import Toolbox
else:

    def __getattr__(name):
        # Loaded on first use: the gateway and each Python tool's process import this package, and need no HTTP client.
        if name != "Toolbox":
            raise AttributeError(f"module 'errandry.tools' has no attribute {name!r}")
        from errandry.tools.toolbox import Toolbox

        return Toolbox


__all__ = ["Outcome", "ToolContext", "ToolSource", "Toolbox"]
