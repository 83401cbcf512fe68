"""A decorated function as a tool: its schema, and a call of it with JSON arguments."""

import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PydanticUserError, create_model
from pydantic.json_schema import GenerateJsonSchema

from errandry.formats import jsontext
from errandry.tools.call import ToolContext
from errandry.tools.decimals import has_decimals
from errandry.tools.python.decorator import MARK


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and would cost tokens in every prompt."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class TypedFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        """Raises a TypeError that tells the author what to fix."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a tool returns its result; it cannot yield")
        self.function = function
        self._contexts: list[str] = []
        self._names: dict[str, str] = {}
        try:
            self._arguments = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **self._fields())
            schema = self._arguments.model_json_schema(schema_generator=_Untitled)
        except (NameError, PydanticUserError) as error:
            raise TypeError(f"its types have no JSON Schema: {str(error).partition('. ')[0]}") from None
        del schema["title"]
        described = {"name": function.__name__, "description": inspect.getdoc(function) or "", "parameters": schema}
        self.definition: dict[str, Any] = described | getattr(function, MARK)

    def _fields(self) -> dict[str, Any]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(self.function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{name} must be a parameter that can be passed by name")
            if name not in hints:
                raise TypeError(f"{name} needs a type, as in `{name}: str`")
            if hints[name] in (ToolContext, ToolContext | None):
                self._contexts.append(name)
                continue
            # Under an alias, a parameter may have a name that pydantic keeps for itself, such as `json` or `_id`.
            field = f"field_{len(fields)}"
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[field] = (Annotated[hints[name], Field(alias=name)], default)
            self._names[field] = name
        return fields

    def keywords(self, arguments: Mapping[str, Any], context: ToolContext) -> dict[str, Any]:
        """The arguments as the types that the function asks for. Raises pydantic's ValidationError."""
        if has_decimals(arguments):
            # Pydantic's JSON parser would round them. Strict types would refuse a date that is given as text.
            parsed = self._arguments.model_validate(arguments, strict=False)
        else:
            parsed = self._arguments.model_validate_json(jsontext.dumps(arguments))
        given = {name: getattr(parsed, field) for field, name in self._names.items()}
        return given | dict.fromkeys(self._contexts, context)
