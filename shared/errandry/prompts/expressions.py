"""A tree's expressions: Jinja in the sandbox of prompts, with decimal arithmetic. A missing name is an error."""

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal, DecimalException
from functools import cache, lru_cache, wraps
from typing import Any

from jinja2 import (
    BaseLoader,
    StrictUndefined,
    TemplateError,
    TemplateRuntimeError,
    TemplateSyntaxError,
    Undefined,
    nodes,
)
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from errandry.formats import budgets
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.prompts import arithmetic
from errandry.prompts.sandbox import MAX_CHARS, Sandbox, check_limits, start_clock

Reference = tuple[str | int, ...]
"""A variable's name, then the keys and indexes that lead into it."""

_JINJA_FILTERS = ("list", "map", "reject", "rejectattr", "select", "selectattr", "title", "unique")
_TEXT_FILTERS = ("capitalize", "lower", "title", "trim", "upper")
_JINJA_TESTS = ("defined", "undefined", "none", "string", "number", "mapping", "true", "false")
_UNCHANGED = (nodes.And, nodes.Or, nodes.Not, nodes.Keyword, nodes.Pair, nodes.Slice)
_FAILURES = (TemplateError, SyntaxError, RecursionError, TypeError, ValueError, LookupError, ArithmeticError)


class ExpressionError(Exception):
    """Its text says what is wrong, and quotes no value."""


class Expression:
    """`references` are the variables that it reads, and `required` those that it cannot do without."""

    def __init__(self, source: str) -> None:
        sandbox, rewriter = _sandbox(), _Rewriter()
        try:
            parser = Parser(sandbox, source, state="variable")
            parsed = parser.parse_expression()
            if not parser.stream.eos:
                raise TemplateSyntaxError(f"unexpected {quoted(parser.stream.current.value)}", 1)
            program = nodes.Template([nodes.Assign(nodes.Name("result", "store"), rewriter.visit(parsed))])
            self._template = sandbox.from_string(program.set_lineno(1).set_environment(sandbox))  # type: ignore[arg-type]
        except _FAILURES as error:
            fix = "; write names with no braces around them" if "{" in source else ""
            raise ExpressionError(_reason(error) + fix) from None
        self.references = rewriter.references
        self.required = {reference for reference in rewriter.unguarded if reference[0] not in rewriter.tested}

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Returns a JSON value. `values` are as for `look_up`."""
        start_clock()
        try:
            return _whole(vars(self._template.make_module({"values": values}))["result"])
        except _FAILURES as error:
            raise ExpressionError(_reason(error)) from None


@lru_cache(maxsize=1024)
def expression(source: str) -> Expression:
    """Raises ExpressionError."""
    return Expression(source)


@budgets.budgeted
def evaluate(source: str, values: Mapping[str, Any]) -> Any:
    """Raises ExpressionError."""
    return expression(source).evaluate(values)


def locate(values: Mapping[str, Any], reference: Reference) -> tuple[str, Reference]:
    """The key of `values` that a reference begins with, and the rest. A key such as `node.all` comes before `node`."""
    longer = dotted(reference[:2])
    return (longer, reference[2:]) if longer in values else (str(reference[0]), reference[1:])


def look_up(values: Mapping[str, Any], reference: Reference) -> Any:
    """Raises ExpressionError, which names the first part that is missing."""
    key, rest = locate(values, reference)
    if key not in values:
        raise ExpressionError(f"{key} is not set")
    value = values[key]
    for place, field in enumerate(rest, len(reference) - len(rest)):
        holder, value = value, _field(value, field)
        if isinstance(value, Undefined):
            is_result = place == 1 and field == "result"
            why = (
                "; the node did not succeed, its answer is not JSON, or was cut at tools.max_output_chars"
                if is_result
                else _fields_of(holder)
            )
            raise ExpressionError(f"{dotted(reference[: place + 1])} is missing{why}")
    return value


def dotted(reference: Reference) -> str:
    return ".".join(map(str, reference))


def _field(holder: Any, key: Any) -> Any:
    """Reads only keys and items, never an attribute of Python's."""
    if isinstance(holder, Undefined):
        return holder
    if isinstance(holder, dict) and (name := arithmetic.printed(key)) in holder:
        return holder[name]
    if isinstance(holder, list) and type(key) is int and -len(holder) <= key < len(holder):
        return holder[key]
    return StrictUndefined(f"the field {quoted(key)} is missing{_fields_of(holder)}", exc=TemplateRuntimeError)


def _fields_of(holder: Any) -> str:
    has_fields = isinstance(holder, dict) and holder
    return f"; the fields there are {', '.join(map(quoted, itertools.islice(holder, 20)))}" if has_fields else ""


class _ExpressionSandbox(Sandbox):
    """The filters that begin with `_` are those that `_Rewriter` puts in."""

    def __init__(self) -> None:
        super().__init__(BaseLoader(), _JINJA_FILTERS)
        filters = {name: function for name, function in self.filters.items() if not name.startswith("_")}
        filters |= {name: _on_text(filters[name]) for name in _TEXT_FILTERS}
        filters |= {**arithmetic.FILTERS, "_calculate": arithmetic.calculate, "join": _join}
        self.filters = {name: _limited(function) for name, function in filters.items()}
        self.filters |= {"_read": _read, "_compare": _compare, "_whole": _whole}
        self.tests = {**{name: self.tests[name] for name in _JINJA_TESTS}, **arithmetic.COMPARISONS}

    def getattr(self, obj: Any, attribute: str) -> Any:
        return _field(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return _field(obj, argument)


@cache
def _sandbox() -> _ExpressionSandbox:
    return _ExpressionSandbox()


class _Rewriter(NodeTransformer):
    """Turns names and operators into the sandbox's own filters, and refuses all that is not listed."""

    def __init__(self) -> None:
        self.references: list[Reference] = []
        self.unguarded: list[Reference] = []
        self.tested: set[str | int] = set()

    def visit(self, node: nodes.Node, *_: Any, is_guarded: bool = False) -> Any:
        if reference := _reference(node):
            self.references.append(reference)
            self.unguarded += [] if is_guarded else [reference]
            return _call("_read", nodes.Name("values", "load"), nodes.Const(reference), nodes.Const(is_guarded))
        match node:
            case nodes.Const(value=float(value)):
                if len((number := Decimal(repr(value))).normalize().as_tuple().digits) > sys.float_info.dig:
                    raise TemplateSyntaxError("a number with a point has over 15 digits; put it in quotes", 1)
                return _call("float", nodes.Const(f"{number:f}"))
            case nodes.Test():
                return self._applied(node)
            case nodes.Filter() | nodes.Getattr() | nodes.Getitem():
                found = self._applied(node) if isinstance(node, nodes.Filter) else self.generic_visit(node)
                return found if is_guarded else _call("_whole", found)
            case nodes.Add() | nodes.Sub() | nodes.Mul() | nodes.Div() | nodes.FloorDiv() | nodes.Mod():
                return _call("_calculate", self.visit(node.left), nodes.Const(node.operator), self.visit(node.right))
            case nodes.Neg() | nodes.Pos():
                return _call("_calculate", nodes.Const(0), nodes.Const(node.operator), self.visit(node.node))
            case nodes.Compare(expr=first, ops=others):
                parts = [part for other in others for part in (nodes.Const(other.op), self.visit(other.expr))]
                return _call("_compare", self.visit(first), *parts)
            case nodes.Concat(nodes=parts):
                return _call("join", self.visit(nodes.List(parts)))
            case nodes.List(items=items) | nodes.Tuple(items=items):
                return _call("_whole", nodes.List([self.visit(item) for item in items]))
            case nodes.Dict():
                return _call("_whole", self.generic_visit(node))
            case nodes.CondExpr(expr2=None):
                raise TemplateSyntaxError("an `if` needs an `else`", 1)
            case _ if isinstance(node, (nodes.Const, nodes.CondExpr, *_UNCHANGED)):
                return self.generic_visit(node)
        raise TemplateSyntaxError("calls and powers are not available; use a filter, as in `name | upper`", 1)

    def _applied(self, node: nodes.Filter | nodes.Test) -> nodes.Node:
        kind, known = ("filter", _sandbox().filters) if isinstance(node, nodes.Filter) else ("test", _sandbox().tests)
        if node.name not in (names := sorted(name for name in known if name[0].isalpha())):
            fix = did_you_mean(node.name, names) or f" The {kind}s are: {', '.join(names)}"
            raise TemplateSyntaxError(f"the {kind} {quoted(node.name)} is not available.{fix}", 1)
        subject, node.node = node.node, nodes.Const(None)
        self.generic_visit(node)
        assert subject
        if node.name in ("defined", "undefined"):
            self.tested.update(_reference(subject)[:1])
        node.node = self.visit(subject, is_guarded=node.name in ("default", "defined", "undefined"))
        return node


def _reference(node: nodes.Node) -> Reference:
    match node:
        case nodes.Name(name=name):
            return (name,)
        case (
            nodes.Getattr(node=holder, attr=key)
            | nodes.Getitem(node=holder, arg=nodes.Const(value=str() | int() as key))
        ):
            return (*start, key) if (start := _reference(holder)) else ()
    return ()


def _call(name: str, subject: Any, *arguments: Any) -> nodes.Filter:
    return nodes.Filter(subject, name, list(arguments), [], None, None)


def _read(values: Mapping[str, Any], reference: Reference, is_guarded: bool) -> Any:
    try:
        return look_up(values, reference)
    except ExpressionError as error:
        if not is_guarded:
            raise
        return StrictUndefined(str(error))


def _compare(*chain: Any) -> bool:
    """`chain` is as in `1 < amount <= 500`."""
    return all(arithmetic.COMPARISONS[chain[at]](chain[at - 1], chain[at + 1]) for at in range(1, len(chain), 2))


def _join(items: Sequence[Any], separator: str = "", attribute: str | None = None) -> str:
    texts = [arithmetic.printed(_field(item, attribute) if attribute else item) for item in items]
    check_limits(len(texts) * len(separator))
    return separator.join(texts)


def _on_text(function: Callable[[str], str]) -> Callable[[Any], str]:
    """Jinja's own filters would write null as None."""
    return lambda value: function(arithmetic.printed(value))


def _limited(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def run(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        # What is missing may still meet `default`.
        return result if isinstance(result, Undefined) else _whole(result)

    return run


def _whole(value: Any) -> Any:
    """Reads an iterator to its end. Raises if a part is missing, or if the value, once written, would be too long."""
    value = list(value) if isinstance(value, Iterator) else value
    parts, size = [value], 0
    for part in parts:
        if isinstance(part, dict):
            parts += [*part, *part.values()]
        elif isinstance(part, list):
            parts += part
        else:
            size += len(part) if isinstance(part, str | Undefined) else 1
        if size + len(parts) > MAX_CHARS:
            break
    check_limits(size + len(parts))
    return value


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError | SyntaxError):
        return "it is nested too deeply"
    if isinstance(error, DecimalException):
        return f"a number has more than {arithmetic.DIGITS} digits"
    return str(error.message if isinstance(error, TemplateError) else error)[:600].rstrip(".")
