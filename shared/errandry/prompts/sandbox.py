"""The Jinja that a task's blocks may use.

Tasks arrive through the API, and Jinja's sandbox protects Python's internals but limits neither time nor memory. So
arithmetic, assignments, macros and calls are not allowed, and loops and filters have time and size limits.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import Any

from jinja2 import BaseLoader, StrictUndefined, Template, TemplateRuntimeError, TemplateSyntaxError, Undefined, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from errandry.formats import budgets, jsontext
from errandry.formats.diagnostics import quoted

MAX_SECONDS = 0.1
MAX_CHARS = 2_000_000

_STATEMENTS = (nodes.Output, nodes.TemplateData, nodes.If, nodes.For)
_VALUES = (nodes.Name, nodes.Const, nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Keyword)
_LOGIC = (nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not, nodes.CondExpr)
_FILTERS = ("capitalize", "default", "first", "last", "length", "lower", "upper")
_TESTS = ("defined", "undefined", "none", "string", "number", "mapping")


class Sandbox(ImmutableSandboxedEnvironment):
    def __init__(self, loader: BaseLoader, more_filters: Iterable[str] = ()) -> None:
        # Folding constants would only make a block slower to compile.
        super().__init__(
            loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, optimized=False
        )
        self.auto_reload = False
        filters: dict[str, Any] = {name: self.filters[name] for name in (*_FILTERS, *more_filters)}
        filters |= {"join": _join, "tojson": _tojson, "trim": _trim}
        self.filters = {**{name: _metered(function) for name, function in filters.items()}, "_steps": _steps}
        self.globals = {}

    def getattr(self, obj: Any, attribute: str) -> Any:
        """On a dict, reads only keys, so that `{{ tool.items }}` is an error and does not print a method."""
        return _field(obj, attribute) if isinstance(obj, dict) else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return _field(obj, argument) if isinstance(obj, dict) else super().getitem(obj, argument)

    def parse_block(self, source: str) -> list[nodes.Node]:
        """Raises TemplateSyntaxError for anything beyond the allowed language."""
        tree = self.parse(source)
        for node in list(tree.find_all(nodes.Node)):
            if problem := self._refusal(node):
                raise TemplateSyntaxError(problem, node.lineno or 1)
            if isinstance(node, nodes.For):
                node.iter = nodes.Filter(node.iter, "_steps", [], [], None, None, lineno=node.lineno)
        return tree.body

    def _refusal(self, node: nodes.Node) -> str | None:
        match node:
            case nodes.Filter(name=name) if name not in self.filters or name == "_steps":
                return f"the filter {name!r} is not available; use {', '.join(sorted(set(self.filters) - {'_steps'}))}"
            case nodes.Test(name=name) if name not in _TESTS:
                return f"the test {name!r} is not available; use {', '.join(_TESTS)}"
            case nodes.Filter() | nodes.Test() | nodes.Call(node=nodes.Name(name="super"), args=[], kwargs=[]):
                return None
            case nodes.List(items=items) if all(isinstance(item, nodes.Const) for item in items):
                return None
            case nodes.Name(name="self") | nodes.Name(name="super", ctx="store") | nodes.For(recursive=True):
                return "a block cannot call itself"
            case _ if isinstance(node, (*_STATEMENTS, *_VALUES, *_LOGIC)):
                return None
        return f"{type(node).__name__} is not allowed; a block may use variables, if, for, filters and super()"


def render(template: Template, variables: Mapping[str, Any]) -> str:
    """Raises TemplateRuntimeError as soon as a limit is passed."""
    start_clock()
    parts, size = [], 0
    for part in template.generate(variables):
        parts.append(part)
        size += len(part)
        if size > MAX_CHARS:
            check_limits(size)
    return "".join(parts)


def _field(record: dict[str, Any], name: Any) -> Any:
    if name in record:
        return record[name]
    if not record:
        return StrictUndefined(obj=record, name=name)
    return StrictUndefined(f"there is no field {quoted(name)}; use {', '.join(record)}", exc=TemplateRuntimeError)


def start_clock() -> None:
    budgets.start(MAX_SECONDS)


def check_limits(size: int = 0) -> None:
    if size > MAX_CHARS:
        raise TemplateRuntimeError(f"it writes more than {MAX_CHARS:,} characters")
    try:
        budgets.check()
    except TimeoutError:
        raise TemplateRuntimeError(f"it takes more than {MAX_SECONDS} s") from None


def _steps(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        check_limits()
        yield item


def _metered(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def run(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        check_limits(len(result) if isinstance(result, str) else 0)
        return result

    return run


def _tojson(value: Any, indent: int | None = None) -> str:
    """Replaces Jinja's `tojson`, which is made for HTML: it escapes `'`, `<` and every accent, and sorts keys."""
    if isinstance(value, Undefined):
        return str(value)
    return jsontext.spaced(value, max(0, min(indent or 0, 8)))


def _trim(value: Any) -> str:
    """Replaces Jinja's `trim`, which takes the characters to strip and is quadratic in their number."""
    return str(value).strip()


def _join(items: Iterable[Any], separator: str = "", attribute: str | None = None) -> str:
    texts = [str(item[attribute] if attribute else item) for item in _steps(items)]
    check_limits(len(texts) * len(separator))
    return separator.join(texts)
