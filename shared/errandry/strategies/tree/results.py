"""The answer of a prompt that has an `output_schema`: asked for as JSON, and shown to the user as lines."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from textwrap import indent
from typing import Any

from errandry.conversation.calls import Model, PromptMessage, Request, require_complete_text
from errandry.formats import jsontext
from errandry.formats.json_limits import json_diagnostic
from errandry.prompts.arithmetic import printed
from errandry.replies.literals import braced, read_object
from errandry.replies.validation import fit
from errandry.tasks.trees.routes import TreeError


def instruction(schema: Mapping[str, Any]) -> str:
    return f"Reply with one JSON object only, which fits this schema:\n{jsontext.spaced(schema)}"


async def ask_result(model: Model, messages: Sequence[PromptMessage], schema: Mapping[str, Any], subject: str) -> str:
    """Returns JSON that meets `schema`. An answer that does not gets one more call."""
    *earlier, last = messages
    for _ in range(2):
        completion = await model(Request([*earlier, last], temperature=0, schema=schema))
        try:
            value, problem = fit(schema, read_object(braced(require_complete_text(completion, subject))))
            if not (problem := problem or json_diagnostic(value)):
                return jsontext.spaced(value)
        except ValueError:
            problem = "it is not one JSON object"
        last = replace(last, content=f"{last.content}\n\nYour last answer could not be used: {problem[:300]}.")
    raise TreeError("invalid_data", f"The answer for {subject} does not fit its output_schema: {problem}.")


def readable(answer: str) -> str:
    """A line for each field, and a numbered line for each item. A field that stands alone loses its name.

    A field whose name begins with `_` is left out.
    """
    try:
        value = jsontext.loads_decimals(answer)
    except ValueError:  # A workflow's step of the first release.
        return answer
    if isinstance(value, dict):
        value = {name: field for name, field in value.items() if not name.startswith("_")}
        value = next(iter(value.values())) if len(value) == 1 else value
    return _lines(value) or "–"


def _lines(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        return _lines(value[0])
    if isinstance(value, list):
        return "\n".join(f"{number}. {indent(_lines(item), '   ').lstrip()}" for number, item in enumerate(value, 1))
    if not isinstance(value, dict):
        return printed(value)
    fields = ((name.replace("_", " "), _lines(item)) for name, item in value.items())
    return "\n".join(f"{name}:\n{indent(text, '  ')}" if "\n" in text else f"{name}: {text}" for name, text in fields)
