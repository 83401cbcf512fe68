"""The system prompt's template, with the blocks that a task replaces."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any

from jinja2 import PackageLoader, Template, TemplateError, TemplateSyntaxError, UndefinedError, nodes

from errandry.errors import ErrandryError
from errandry.formats import budgets
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.prompts.example import EXAMPLE
from errandry.prompts.sandbox import Sandbox, render

MAX_BLOCK_CHARS = 20_000
MAX_BLOCK_NODES = 1_000

_Blocks = tuple[tuple[str, str], ...]

_BASE = "task.j2"
_TOKEN_SECONDS = 0.00005
_MOST_TOKENS_COUNTED = 2000
# Raised by Jinja's compiler, and by filters that are given the wrong type of value.
_FAILURES = (TemplateError, SyntaxError, RecursionError, TypeError, ValueError, LookupError, AttributeError)


def system_prompt(blocks: Mapping[str, str], variables: Mapping[str, Any], base: str = _BASE) -> str:
    # With no block, its cost is not a caller's choice.
    return (_write_with_blocks if blocks else _write)(tuple(blocks.items()), variables, base)


@budgets.budgeted
def _write_with_blocks(blocks: _Blocks, variables: Mapping[str, Any], base: str) -> str:
    return _write(blocks, variables, base)


def _write(blocks: _Blocks, variables: Mapping[str, Any], base: str) -> str:
    try:
        return render(_template(blocks, base), variables).strip()
    except _FAILURES as error:
        detail = f"The task's prompt cannot be written: {_reason(error)} Fix or remove its prompt_blocks."
        raise ErrandryError("invalid_prompt", detail) from None


def block_diagnostics(blocks: Mapping[str, str]) -> list[str]:
    """Compiles each block and tries it on an example."""
    diagnostics = []
    names = list(_sandbox().get_template(_BASE).blocks)
    for name, source in blocks.items():
        if name not in names:
            fix = did_you_mean(name, names) or f" The blocks are: {', '.join(names)}."
            diagnostics.append(f"{quoted(name)} is not a block of the prompt.{fix}")
            continue
        try:
            # A real turn may have what the example lacks: a second fact, or a field in a tool's parameters.
            with suppress(UndefinedError):
                render(_template(((name, source),)), EXAMPLE)
        except _FAILURES as error:
            line = f", line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
            diagnostics.append(f"block {quoted(name)}{line}: {_reason(error)}")
    return diagnostics


@cache
def _sandbox() -> Sandbox:
    return Sandbox(PackageLoader("errandry.prompts", ""))


@lru_cache(maxsize=256)
def _template(blocks: _Blocks, base: str = _BASE) -> Template:
    sandbox = _sandbox()
    if not blocks:
        return sandbox.get_template(base)
    tokens = chain.from_iterable(sandbox.lex(source) for _, source in blocks)
    budgets.expect(_TOKEN_SECONDS * len(list(islice(tokens, _MOST_TOKENS_COUNTED))))
    # Joined as syntax trees, not as text, so that no block can close itself and open another.
    body: list[nodes.Node] = [nodes.Extends(nodes.Const(base))]
    body += [_block(name, source) for name, source in blocks]
    sandbox.get_template(base)  # Otherwise the first render would compile it, on the block's budget.
    return sandbox.from_string(nodes.Template(body).set_lineno(1).set_environment(sandbox))  # type: ignore[arg-type]


def _block(name: str, source: str) -> nodes.Block:
    if len(source) > MAX_BLOCK_CHARS:
        raise ValueError(f"it is longer than {MAX_BLOCK_CHARS:,} characters; shorten it")
    gap = [nodes.Output([nodes.TemplateData("\n")])] if source.strip() else []
    block = nodes.Block(name, [*gap, *_sandbox().parse_block(source), *gap], False, False)
    parts = list(block.find_all(nodes.Node))
    if len(parts) > MAX_BLOCK_NODES:
        raise ValueError(f"it has more than {MAX_BLOCK_NODES:,} expressions; simplify it")
    # Checked here as well as by rendering, which sees only the branches that the example takes.
    known = {*EXAMPLE, "super", "loop", *(node.name for node in block.find_all(nodes.Name) if node.ctx == "store")}
    for node in block.find_all(nodes.Name):
        if node.name not in known:
            fix = did_you_mean(node.name, EXAMPLE) or f" The variables are: {', '.join(EXAMPLE)}"
            raise TemplateSyntaxError(f"{quoted(node.name)} is not a variable.{fix}", node.lineno)
    return block


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError | SyntaxError):
        return "it is nested too deeply."
    reason = str(error.message if isinstance(error, TemplateError) else error)[:300]
    return reason if reason.endswith((".", "?")) else reason + "."
