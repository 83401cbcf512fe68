"""Imports a file or an entry point, and records a digest of each source file. Only `host` uses it."""

import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from errandry.formats.text_files import read_text
from errandry.tools.python.decorator import MARK

_MAX_BYTES = 5_000_000
_PACKAGE = "errandry_tools"
"""The tools folder as a package, for relative imports."""


class Imports:
    def __init__(self) -> None:
        self.digests: dict[str, str] = {}

    def tools_of(self, target: str) -> list[Callable[..., Any]]:
        if target.endswith(".py"):
            module = self._import_file(Path(target))
            return [function for function in _marked(module) if function.__module__ == module.__name__]
        if not (found := _marked(pkgutil.resolve_name(target))):
            raise LookupError(f"{target} holds no function marked with @errandry.tool")
        for function in found:
            self._source(inspect.getfile(inspect.unwrap(function)))
        return found

    def _import_file(self, path: Path) -> ModuleType:
        source = self._source

        class Loader(SourceFileLoader):
            """Skips cached bytecode, which can look fresh after a quick edit and so not match the digest."""

            def get_code(self, fullname: str) -> CodeType:
                return compile(source(self.path), self.path, "exec")

        def finder(folder: str) -> FileFinder:
            if not Path(folder).is_relative_to(path.parent):
                raise ImportError
            return FileFinder(folder, (Loader, [".py"]))

        sys.path_hooks.insert(0, finder)
        # Last on the path and under a name of its own, so that a file such as email.py hides no library.
        sys.path.append(str(path.parent))
        package = sys.modules[_PACKAGE] = module_from_spec(ModuleSpec(_PACKAGE, None, is_package=True))
        package.__path__.append(str(path.parent))
        name = f"{_PACKAGE}.{path.stem.replace('.', '_')}"
        loader = Loader(name, str(path))
        spec = spec_from_file_location(name, path, loader=loader)
        assert spec
        module = sys.modules[name] = module_from_spec(spec)
        loader.exec_module(module)
        return module

    def _source(self, file: str) -> str:
        text = read_text(Path(file), _MAX_BYTES)
        self.digests[file] = hashlib.sha256(text.encode()).hexdigest()
        return text


def _marked(imported: object) -> list[Callable[..., Any]]:
    members: Iterable[Any] = vars(imported).values() if isinstance(imported, ModuleType) else [imported]
    return [each for each in members if isinstance(inspect.getattr_static(each, MARK, None), dict)]
