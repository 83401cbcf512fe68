"""What the tests' fork server imports, once, for all the roles and commands that it forks."""

import gc
from importlib import import_module

from errandry.runtime import garbage
from errandry_services.cli.main import COMMANDS
from errandry_services.launcher.forks import SHARED_MODULES

gc.disable()
for name in (
    *SHARED_MODULES,
    *(f"errandry_services.cli.{module}" for module in COMMANDS.values()),
    "errandry_services.doctor",
    "errandry_services.gateway.server",
    "errandry_workers.llm",
    "errandry.client",
    "errandry.evaluation.runner",
    "errandry.strategies.single",
    "errandry.strategies.tree",
    "errandry.tools.toolbox",
    "tests.support.roles",
):
    import_module(name)
garbage.freeze_startup()  # Otherwise a collection in a fork would copy every page.
gc.enable()
