"""Every setting: `ERRANDRY_*` variables, over errandry.toml, over the defaults."""

from errandry.settings.root import Settings, load_settings

__all__ = ["Settings", "load_settings"]
